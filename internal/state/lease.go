package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"sync/atomic"
	"time"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
)

const (
	// LeaseTime is the longest that a dead holder keeps the others out.
	LeaseTime = 20 * time.Second
	// workTime is how much of that a holder may use. The rest lets a write that
	// it gave up on land, and allows for clocks that differ.
	workTime = 10 * time.Second

	acquirePoll = 100 * time.Millisecond
	// releaseTime bounds tidying up, which only saves the next holder a wait.
	releaseTime = time.Second
)

// Lease is one turn at holding a name. Every write under it goes through Write.
type Lease struct {
	checked chan struct{}
	refusal error
	linger  time.Duration
	// unanswered is set once a write has ended with no word on whether it landed.
	unanswered atomic.Bool
}

// Confirmed waits for Hold's confirm, and says why nothing may be written, if so.
func (l *Lease) Confirmed() error {
	<-l.checked
	return l.refusal
}

// Write sends a write once, if the lease is confirmed. After a passing fault
// Hold starts its work again, so that the write rests on a new read.
func (l *Lease) Write(ctx context.Context, write func(context.Context) error) error {
	if err := cmp.Or(l.Confirmed(), ctx.Err()); err != nil {
		return err
	}
	err := write(awscall.Once(ctx))
	if awscall.MayLand(err) {
		l.unanswered.Store(true)
	}
	return err
}

// Linger keeps the next holder out for d after the work ends, without delaying
// this one. Use it after a write that readers do not see at once.
func (l *Lease) Linger(d time.Duration) { l.linger = d }

// Hold waits for the lease on name, usually an ARN, and runs work under it.
// confirm runs beside work, and its error counts only if work writes. So does
// a table that is gone: work with nothing to write still succeeds.
//
// The context that work gets ends well before the lease does, so it cannot
// write under another's. Work that is cut short, or that meets a passing fault,
// starts over: so read inside work, and do any long wait outside.
func (s *Store) Hold(ctx context.Context, name string, confirm func(context.Context) error, work func(context.Context, *Lease) error) error {
	for {
		ranOut, err := s.holdOnce(ctx, name, confirm, work)
		if !ranOut {
			return err
		}
		logctx.From(ctx).Warn("the lease ran out; starting over", "lease", name, "error", err.Error())
		// Give the others their turn, and keep the cause in case time ends here.
		select {
		case <-ctx.Done():
			return err
		case <-time.After(2 * acquirePoll):
		}
	}
}

func (s *Store) holdOnce(ctx context.Context, name string, confirm func(context.Context) error, work func(context.Context, *Lease) error) (ranOut bool, err error) {
	holder, acquired := rand.Text(), time.Now()
	// Waiters that arrive together would otherwise poll in step, and leave the lease idle between.
	patience := wait.For{What: "the lease on " + name, Every: acquirePoll/2 + mathrand.N(acquirePoll)}
	unheld := patience.Until(ctx, func(ctx context.Context) (bool, error) {
		acquired = time.Now()
		return s.table.Acquire(ctx, name, holder, acquired.Add(LeaseTime))
	})
	if unheld != nil && !awscall.Lasting(unheld) {
		return false, unheld
	}

	held, cancel := context.WithDeadline(ctx, acquired.Add(workTime))
	defer cancel()
	lease := &Lease{checked: make(chan struct{}), refusal: unheld}
	go func() {
		defer close(lease.checked)
		lease.refusal = cmp.Or(lease.refusal, parallel.Recovering(held, confirm))
	}()
	err = awscall.Redo(held, func(ctx context.Context) error { return work(ctx, lease) })
	if err == nil && held.Err() != nil {
		err = fmt.Errorf("no time left under the lease on %s: %w", name, held.Err())
	}
	ranOut = err != nil && !awscall.Lasting(err) && held.Err() != nil && ctx.Err() == nil
	cancel()
	<-lease.checked
	if unheld == nil {
		s.end(ctx, name, holder, lease)
	}
	return ranOut, err
}

func (s *Store) end(ctx context.Context, name, holder string, lease *Lease) {
	ctx, cancel := context.WithTimeout(ctx, releaseTime)
	defer cancel()
	if lease.unanswered.Load() {
		// That write may yet land, and would undo whatever the next holder wrote.
		lease.linger = LeaseTime
	}
	var err error
	if lease.linger > 0 {
		_, err = s.table.Acquire(ctx, name, holder, time.Now().Add(lease.linger))
	} else {
		err = s.table.Release(ctx, name, holder)
	}
	if err != nil {
		logctx.From(ctx).Warn("the lease is left to expire", "lease", name, "error", err.Error())
	}
}
