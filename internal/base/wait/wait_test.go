package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"stackhand/internal/base/wait"
)

func TestUntil(t *testing.T) {
	for _, test := range []struct {
		name        string
		limit       time.Duration
		ready, took time.Duration
		want        error
	}{
		{name: "ready at once"},
		{name: "ready between checks", ready: 2500 * time.Millisecond, took: 3 * time.Second},
		{name: "ready at the limit", limit: 2500 * time.Millisecond, ready: 2500 * time.Millisecond, took: 2500 * time.Millisecond},
		{name: "past the limit", limit: 5 * time.Second, ready: time.Hour, took: 5 * time.Second, want: wait.ErrGaveUp},
		{name: "past the deadline", ready: time.Hour, took: time.Minute, want: context.DeadlineExceeded},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				start := time.Now()
				err := wait.For{What: "it", Limit: test.limit}.Until(ctx, func(context.Context) (bool, error) { return time.Since(start) >= test.ready, nil })
				if !errors.Is(err, test.want) || time.Since(start) != test.took {
					t.Errorf("Until() = %v after %s, want %v after %s", err, time.Since(start), test.want, test.took)
				}
			})
		})
	}
}

func TestSlowChecksDoNotUseUpTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := 0
		err := wait.For{What: "the third check", Limit: 10 * time.Second}.Until(t.Context(), func(context.Context) (bool, error) {
			time.Sleep(time.Minute)
			checks++
			return checks == 3, nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
