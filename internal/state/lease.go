package state

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
)

const (
	// LeaseTime is the longest that a dead holder keeps the others out.
	LeaseTime = 20 * time.Second
	// WorkTime is how much of that a holder may use. The rest lets a write that
	// it gave up on land, and allows for clocks that differ.
	WorkTime = 10 * time.Second

	maxRounds = 5
	claimPoll = 100 * time.Millisecond
)

// Lease is one turn at holding a name.
type Lease struct{ linger time.Duration }

// Linger keeps the next holder out for d after the work ends, without delaying
// this one. Use it after a write that readers do not see at once.
func (l *Lease) Linger(d time.Duration) { l.linger = d }

// Hold waits for the lease on name, usually an ARN, and runs work under it.
//
// The context that work gets ends well before the lease does, so a call made
// with it, retries included, cannot write under another's lease. Work that it
// cuts short starts over under a new lease: so read inside work, and do any
// long wait outside.
func (s *Store) Hold(ctx context.Context, name string, work func(context.Context, *Lease) error) error {
	for round := 1; ; round++ {
		ranOut, err := s.holdOnce(ctx, name, work)
		if !ranOut {
			return err
		}
		if round == maxRounds {
			// Not wrapped: the lease's deadline is not the invocation's, and is no reason to hop.
			return fmt.Errorf("the work on %s outlasted its lease of %s, %d times: %s", name, WorkTime, round, err.Error())
		}
		logctx.From(ctx).Warn("the lease ran out; starting over", "lease", name, "error", err.Error())
	}
}

func (s *Store) holdOnce(ctx context.Context, name string, work func(context.Context, *Lease) error) (ranOut bool, err error) {
	holder := rand.Text()
	var claimed time.Time
	// Waiters that arrive together would otherwise poll in step, and leave the lease idle between.
	patience := wait.For{What: "the lease on " + name, Every: claimPoll/2 + mathrand.N(claimPoll)}
	err = patience.Until(ctx, func(ctx context.Context) (bool, error) {
		claimed = time.Now()
		return s.table.claim(ctx, name, holder, claimed.Add(LeaseTime))
	})
	if err != nil {
		return false, err
	}

	held, cancel := context.WithDeadline(ctx, claimed.Add(WorkTime))
	defer cancel()
	var lease Lease
	if err = work(held, &lease); err != nil && held.Err() != nil {
		// A write may still be on its way, so the lease is left to expire.
		return ctx.Err() == nil, err
	}

	var unreleased error
	if lease.linger > 0 {
		_, unreleased = s.table.claim(held, name, holder, time.Now().Add(lease.linger))
	} else {
		unreleased = s.table.release(held, name, holder)
	}
	if unreleased != nil {
		logctx.From(ctx).Warn("the lease is left to expire", "lease", name, "error", unreleased.Error())
	}
	return false, err
}
