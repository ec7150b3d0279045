package customresource

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// A quarter of the time, up to this much, is kept for answering.
	maxAnswerMargin = 20 * time.Second
	// maxInvocationTime is Lambda's limit, and stands in for a missing deadline.
	maxInvocationTime = 15 * time.Minute
)

// job is a request with its properties decoded, ready to run.
type job struct {
	serviceTimeout time.Duration
	carry          atomic.Int64
	verb           func(context.Context) (Result, error)
}

func newJob[P Properties](resource Resource[P], e *event, g *gate) (*job, error) {
	properties, shared, err := decodeProperties[P](e.Properties)
	verb := resource.Apply
	if e.RequestType == cfn.RequestDelete {
		verb = resource.Delete
	} else if err != nil {
		return nil, err
	}
	// The old properties are the invalid ones when their failure is rolled back.
	old, oldShared, _ := decodeProperties[P](e.OldProperties)

	j := &job{serviceTimeout: shared.serviceTimeout}
	j.carry.Store(e.Hop.Carry)
	j.verb = func(ctx context.Context) (Result, error) {
		return verb(ctx, Request[P]{
			Stack:       g.id,
			LogicalID:   e.LogicalID,
			PhysicalID:  e.PhysicalID,
			Properties:  properties,
			Revised:     e.RequestType == cfn.RequestUpdate && shared.revision != oldShared.revision,
			RollingBack: g.stack != nil && g.stack.RollingBack(),
			Carry:       &j.carry,
			old:         old,
			gate:        g,
		})
	}
	return j, nil
}

// handle does the work of one invocation, and returns in time to answer.
func (h *Handler) handle(ctx context.Context, e *event, stack stackrecord.ID) outcome {
	if e.RequestType == cfn.RequestDelete && e.PhysicalID == notStartedID {
		return outcome{result: Result{Reason: "nothing was created"}}
	}
	g := &gate{records: h.records, id: stack, logicalID: e.LogicalID, requestType: e.RequestType, off: h.settings.Local, sent: e.Hop.Sent}
	var j *job
	err := parallel.Recovering(ctx, func(context.Context) (err error) {
		j, err = h.prepare(e, g)
		return err
	})
	if err != nil {
		return outcome{err: err}
	}

	if e.Hop.Started.IsZero() {
		e.Hop.Started = time.Now()
	}
	invocationEnd, ok := ctx.Deadline()
	if !ok {
		invocationEnd = time.Now().Add(maxInvocationTime)
	}
	stop := newCutoff(invocationEnd, e.Hop.Started, j.serviceTimeout)
	work := awscall.WithBudget(ctx, time.Until(stop.at))

	var out outcome
	out.err = stop.run(work, g.admit)
	if out.err == nil && e.RequestType == cfn.RequestCreate && !g.off {
		out.err = g.unreadable
	}
	if out.err == nil {
		// CloudFormation's clock started when it sent the event, which may have queued since.
		if g.sent.Before(e.Hop.Started) && time.Since(g.sent) < j.serviceTimeout {
			e.Hop.Started = g.sent
			stop = newCutoff(invocationEnd, g.sent, j.serviceTimeout)
		}
		var result Result
		out.started = true
		out.err = stop.run(work, func(ctx context.Context) (err error) {
			result, err = j.verb(ctx)
			return err
		})
		if out.err == nil {
			out.result = result
		}
	}

	if errors.Is(out.err, context.DeadlineExceeded) && !time.Now().Before(stop.at) {
		e.Hop.Sent, e.Hop.Carry = g.sent, j.carry.Load()
		out.err = h.hop(ctx, e, stop, out.err)
		out.hopped = out.err == nil
	}
	return out
}

// cutoff is when an invocation's work must stop.
type cutoff struct {
	at time.Time
	// margin is the time left after that, to answer or hop in.
	margin time.Duration
	// final is set if ServiceTimeout leaves no room for another invocation.
	final bool
}

func newCutoff(invocationEnd, started time.Time, serviceTimeout time.Duration) cutoff {
	end, requestEnd := invocationEnd, started.Add(serviceTimeout)
	// A hop has to queue and start, so one with little time left could answer too late.
	final := requestEnd.Sub(invocationEnd) < min(serviceTimeout/10, time.Minute)
	if requestEnd.Before(end) {
		end = requestEnd
	}
	margin := min(max(time.Until(end), 0)/4, maxAnswerMargin)
	return cutoff{at: end.Add(-margin), margin: margin, final: final}
}

// run runs task until the cutoff. A task that ignores its context is abandoned
// a third of the way into the margin.
func (c cutoff) run(ctx context.Context, task func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, c.at)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- parallel.Recovering(ctx, task) }()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Until(c.at) + c.margin/3):
		return fmt.Errorf("the work hung, and was abandoned %s before the deadline", (c.margin * 2 / 3).Round(time.Millisecond))
	}
}
