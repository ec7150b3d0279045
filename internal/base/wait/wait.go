// Package wait is the one poll loop.
//
// A wait that the context's deadline cuts short returns the context's error,
// which the engine turns into a hop to a fresh invocation.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"stackhand/internal/base/logctx"
)

// ErrGaveUp means that a wait reached its Limit.
var ErrGaveUp = errors.New("gave up")

const (
	defaultInterval = time.Second
	logInterval     = 30 * time.Second
)

// For describes a wait.
type For struct {
	// What completes the sentence "waiting for ...".
	What string
	// Every is the pause between checks. Zero means one second.
	Every time.Duration
	// Limit bounds the wait. It runs from the end of the first check to the start
	// of the last, so a slow check cannot use it up. Zero means for as long as the context lasts.
	Limit time.Duration
}

// Until calls check at once, and again after each pause, until it reports true
// or fails.
func (f For) Until(ctx context.Context, check func(context.Context) (bool, error)) error {
	var start, logged time.Time
	for {
		asked := time.Now()
		done, err := check(ctx)
		if err != nil && ctx.Err() != nil {
			return f.cutShort(err)
		}
		if done || err != nil {
			return err
		}

		if start.IsZero() {
			start, logged = time.Now(), time.Now()
		}
		waited, pause := time.Since(start), cmp.Or(f.Every, defaultInterval)
		if f.Limit > 0 {
			if asked.Sub(start) >= f.Limit {
				return fmt.Errorf("%w waiting for %s after %s", ErrGaveUp, f.What, f.Limit.Round(time.Second))
			}
			pause = min(pause, f.Limit-waited)
		}
		if time.Since(logged) >= logInterval {
			logctx.From(ctx).Info("waiting", "for", f.What, "seconds", int(waited.Seconds()))
			logged = time.Now()
		}
		select {
		case <-ctx.Done():
			return f.cutShort(ctx.Err())
		case <-time.After(pause):
		}
	}
}

func (f For) cutShort(err error) error {
	return fmt.Errorf("still waiting for %s: %w", f.What, err)
}
