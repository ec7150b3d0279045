package state_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/state"
)

// These need a fake clock. integration/lightsail holds both stores to one contract.

func timeToHold(t *testing.T, store *state.Store) time.Duration {
	t.Helper()
	start := time.Now()
	if err := store.Hold(t.Context(), "web", func(context.Context, *state.Lease) error { return nil }); err != nil {
		t.Fatal(err)
	}
	return time.Since(start).Truncate(time.Second)
}

func TestHowLongTheNextHolderWaits(t *testing.T) {
	tests := map[string]struct {
		work func(lease *state.Lease, die func()) error
		want time.Duration
	}{
		"a success releases at once":      {work: func(*state.Lease, func()) error { return nil }},
		"a failure releases at once":      {work: func(*state.Lease, func()) error { return errors.New("refused") }},
		"a lingering lease outlasts work": {work: func(l *state.Lease, _ func()) error { l.Linger(7 * time.Second); return nil }, want: 7 * time.Second},
		"a dead holder's lease expires":   {work: func(_ *state.Lease, die func()) error { die(); return context.Canceled }, want: state.LeaseTime},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := state.InMemory()
				ctx, die := context.WithCancel(t.Context())
				defer die()
				_ = store.Hold(ctx, "web", func(_ context.Context, lease *state.Lease) error { return test.work(lease, die) })
				if got := timeToHold(t, store); got != test.want {
					t.Errorf("waited %s, want %s", got, test.want)
				}
			})
		})
	}
}

func TestWorkThatAlwaysOutlastsItsLeaseFailsWithoutAHop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Time
		err := state.InMemory().Hold(t.Context(), "web", func(ctx context.Context, _ *state.Lease) error {
			starts = append(starts, time.Now())
			<-ctx.Done()
			return ctx.Err()
		})
		if err == nil || errors.Is(err, context.DeadlineExceeded) || len(starts) != 5 {
			t.Fatalf("Hold() = %v after %d rounds, want a plain failure after 5", err, len(starts))
		}
		if gap := starts[1].Sub(starts[0]); gap < state.LeaseTime {
			t.Errorf("started over after %s, while an abandoned write could still land", gap)
		}
	})
}

func TestOnlyALocalStoreWorksWithoutATable(t *testing.T) {
	cloud, key := sandbox.New(), state.Key{Kind: "grant", Name: "web"}
	if err := state.New(cloud.Config(), "", true).Put(t.Context(), key, 1); err != nil || cloud.Calls("") != 0 {
		t.Errorf("local Put() = %v after %d calls, want none", err, cloud.Calls(""))
	}
	if err := state.New(cloud.Config(), "", false).Put(t.Context(), key, 1); err == nil || !strings.Contains(err.Error(), "STATE_TABLE") {
		t.Errorf("Put() = %v, want it to name STATE_TABLE", err)
	}
}
