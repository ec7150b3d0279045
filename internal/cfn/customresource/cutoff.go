package customresource

import (
	"context"
	"fmt"
	"time"

	"stackhand/internal/base/parallel"
)

const (
	// A quarter of the time, up to this much, is kept for answering.
	maxAnswerMargin = 30 * time.Second
	// maxInvocationTime is Lambda's limit, and stands in for a missing deadline.
	maxInvocationTime = 15 * time.Minute
)

// cutoff is when an invocation's work must stop.
type cutoff struct {
	at time.Time
	// margin is the time left after that. Stopping the work, a hop, a last look
	// and the answer may each take a quarter.
	margin time.Duration
	// final is set if ServiceTimeout leaves no room for another invocation.
	final bool
}

// newCutoff takes a serviceTimeout of zero for work that nobody is waiting for.
func newCutoff(ctx context.Context, started time.Time, serviceTimeout time.Duration) cutoff {
	end, ok := ctx.Deadline()
	if !ok {
		end = time.Now().Add(maxInvocationTime)
	}
	var final bool
	if requestEnd := started.Add(serviceTimeout); serviceTimeout > 0 {
		// A hop has to queue and start, so one with little time left could answer too late.
		final = requestEnd.Sub(end) < min(serviceTimeout/10, time.Minute)
		if requestEnd.Before(end) {
			end = requestEnd
		}
	}
	margin := min(max(time.Until(end), 0)/4, maxAnswerMargin)
	return cutoff{at: end.Add(-margin), margin: margin, final: final}
}

func (c cutoff) passed() bool { return !time.Now().Before(c.at) }

// until runs task until the cutoff, and abandons one that ignores its context.
func until(ctx context.Context, c cutoff, task func(context.Context) (Result, error)) (Result, error) {
	ctx, cancel := context.WithDeadline(ctx, c.at)
	defer cancel()
	var result Result
	done := make(chan error, 1)
	go func() {
		err := parallel.Recovering(ctx, func(ctx context.Context) (err error) { result, err = task(ctx); return err })
		if err == nil {
			// A task that does without what it cannot read must not take a lack of time for that.
			err = ctx.Err()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-time.After(time.Until(c.at) + c.margin/4):
		return Result{}, fmt.Errorf("the work hung, and was abandoned %s before the deadline", (c.margin * 3 / 4).Round(time.Millisecond))
	}
}
