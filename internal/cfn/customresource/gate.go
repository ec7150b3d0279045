package customresource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// eventLag is how long a request's event may take to show in the records.
	eventLag     = 10 * time.Second
	eventLagPoll = 500 * time.Millisecond
)

var errNotAwaited = errors.New("CloudFormation is not waiting for this request")

// gate lets a request write only while CloudFormation is waiting for it. That
// one rule stops forged events, late duplicates, and a cancelled Create that
// its Delete has overtaken.
type gate struct {
	records     *stackrecord.Reader
	id          stackrecord.ID
	logicalID   string
	requestType cfn.RequestType
	// off is set under sam local invoke, where no stack is waiting.
	off bool
	// sent is the time of the event that showed the request, once one has.
	sent time.Time

	// admit sets these.
	stack      *stackrecord.Stack
	unreadable error
}

// admit reads the stack, and fails with errNotAwaited if it shows that the
// request is not awaited. A failure to read is kept in g.unreadable instead.
func (g *gate) admit(ctx context.Context) error {
	var latest stackrecord.Event
	err := g.patience(ctx).Until(ctx, func(ctx context.Context) (_ bool, err error) {
		g.stack, err = g.records.Stack(ctx, g.id)
		if err != nil || g.off {
			return true, err
		}
		latest, err = g.standing(ctx, g.stack.History)
		return g.awaits(latest), err
	})
	err = g.refusal(err, latest)
	if errors.Is(err, errNotAwaited) {
		return err
	}
	if err != nil {
		g.stack, g.unreadable = nil, err
	}
	if g.sent.IsZero() {
		g.sent = latest.Time
	}
	return nil
}

// confirm does not wait: it may run under a lease, and admit allowed for lag.
func (g *gate) confirm(ctx context.Context) error {
	if g.off {
		return nil
	}
	latest, err := g.standing(ctx, g.records.History(g.id))
	if err == nil && !g.awaits(latest) {
		err = wait.ErrGaveUp
	}
	return g.refusal(err, latest)
}

// standing returns the resource's latest event, or an earlier one that ended
// the wait for this request: a rollback's Update looks just like the one that it undoes.
func (g *gate) standing(ctx context.Context, history *stackrecord.History) (stackrecord.Event, error) {
	for event, err := range history.Recent(ctx, g.logicalID) {
		if err != nil || !g.awaits(event) || g.sent.IsZero() || !event.Time.After(g.sent) {
			return event, err
		}
	}
	return stackrecord.Event{}, nil
}

// followsFailedUpdate reports false if it cannot tell, since it only serves tidying up.
func (g *gate) followsFailedUpdate(ctx context.Context) bool {
	for event, err := range g.stack.History.Recent(ctx, g.logicalID) {
		if err != nil {
			logctx.From(ctx).Warn("cannot read the stack's older events", "error", err.Error())
		}
		if event.Status == types.ResourceStatusUpdateFailed {
			return g.requestType == cfn.RequestUpdate
		}
	}
	return false
}

func (g *gate) patience(ctx context.Context) wait.For {
	limit := eventLag
	if deadline, ok := ctx.Deadline(); ok {
		limit = max(min(limit, time.Until(deadline)/2), time.Millisecond)
	}
	return wait.For{What: "the stack's events to show this request", Every: eventLagPoll, Limit: limit}
}

func (g *gate) awaits(latest stackrecord.Event) bool {
	return string(latest.Status) == strings.ToUpper(string(g.requestType))+"_IN_PROGRESS"
}

// refusal turns the errors that prove a request is not awaited into errNotAwaited.
func (g *gate) refusal(err error, latest stackrecord.Event) error {
	switch {
	case errors.Is(err, stackrecord.ErrNoStack) && !g.off:
		return fmt.Errorf("%w: stack %s does not exist", errNotAwaited, g.id.ARN)
	case !errors.Is(err, wait.ErrGaveUp):
		return err
	case latest.Status == "":
		return fmt.Errorf("%w: stack %q has no operation under way on %s", errNotAwaited, g.id.Name, g.logicalID)
	default:
		return fmt.Errorf("%w: it is a %s, but %s in stack %q is %s", errNotAwaited, g.requestType, g.logicalID, g.id.Name, latest.Status)
	}
}
