package ecrautodelete

import "sync"

// once is sync.OnceValues, but callers wait on a channel: waiting on its mutex would stop a fake clock.
func once[T any](do func() (T, error)) func() (T, error) {
	result, turn := sync.OnceValues(do), make(chan struct{}, 1)
	return func() (T, error) {
		turn <- struct{}{}
		defer func() { <-turn }()
		return result()
	}
}
