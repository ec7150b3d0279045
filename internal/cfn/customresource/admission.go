package customresource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// The records may lag behind a request. Only looks that succeed count
	// towards maxLooks, so that throttling cannot use the allowance up.
	maxLooks     = 60
	lookInterval = 500 * time.Millisecond

	// A request's date is cut to the second. With the clocks' difference, an
	// event may seem up to dateSlack later than a request that it came before.
	datePrecision = time.Second
	dateSlack     = 2 * time.Second
	// Most looks stop at events this much older than the request. Every
	// deepLook-th reads the whole operation, in case that is too near.
	searchDepth = 30 * time.Second
	deepLook    = 10
)

var (
	errOver     = errors.New("the request is over")
	errNotShown = errors.New("CloudFormation is not waiting for this request")
	errMovedOn  = errors.New("the stack has moved on")
)

// verdict is what one look at the records shows of a request.
type verdict int

const (
	notShown verdict = iota
	// seemsOver is also how a request looks while its own event lags.
	seemsOver
	over
	awaited
)

// admission lets a request write only while CloudFormation is waiting for that
// very request. This one rule stops forged events, late duplicates, and a
// cancelled Create or Update that its rollback has overtaken.
type admission struct {
	records *stackrecord.Reader
	id      stackrecord.ID
	event   *event
	// off is set under sam local invoke, where no stack is waiting.
	off bool
	// sent is when CloudFormation sent the request, or zero until that is known.
	sent time.Time

	// These are as of the last look. entry is the resource's, in the stack's list.
	stack      *stackrecord.Stack
	entry      stackrecord.Resource
	entryRead  bool
	unreadable error
}

// admit fails with errOver or errNotShown unless the request is awaited. A
// lasting failure to read the records is kept in a.unreadable instead.
func (a *admission) admit(ctx context.Context) error {
	var seen verdict
	looks := &a.event.Hop.Looks
	err := wait.For{What: "the stack's records to show this request", Every: lookInterval}.Until(ctx, func(ctx context.Context) (_ bool, err error) {
		if seen, err = a.look(ctx, *looks%deepLook == deepLook-1); err == nil && seen < over {
			*looks++
		}
		return err == nil && (seen >= over || *looks >= maxLooks), err
	})
	switch {
	case awscall.Lasting(err):
		a.stack, a.unreadable = nil, err
		return nil
	case err != nil, seen == awaited:
		return err
	case seen == notShown:
		return fmt.Errorf("%w: stack %q shows no %s of %s under way", errNotShown, a.id.Name, a.event.RequestType, a.event.LogicalID)
	}
	return errOver
}

func (a *admission) look(ctx context.Context, deep bool) (verdict, error) {
	var stack *stackrecord.Stack
	err := parallel.Do(ctx,
		func(ctx context.Context) (err error) { stack, err = a.records.Stack(ctx, a.id); return err },
		func(ctx context.Context) (err error) {
			a.entry, err = a.records.Resource(ctx, a.id, a.event.LogicalID)
			if a.entryRead = err == nil; awscall.Lasting(err) {
				return nil // the events can tell too
			}
			return err
		},
	)
	if errors.Is(err, stackrecord.ErrNoStack) && !a.off {
		return seemsOver, nil
	}
	if err != nil {
		return notShown, err
	}
	a.stack, a.unreadable = stack, nil
	if a.off || a.awaits(a.entry) && a.entry.Time.Before(a.sent.Add(datePrecision)) {
		return awaited, nil
	}
	return a.searchEvents(ctx, deep)
}

// searchEvents decides what the resource's entry cannot: it shows neither a
// replaced id, nor whether an Update under way is this one or its rollback.
func (a *admission) searchEvents(ctx context.Context, deep bool) (verdict, error) {
	var waiting, ended stackrecord.Event
	dated := !a.sent.IsZero()
	for e, err := range a.stack.History.Operation(ctx) {
		if err != nil {
			return notShown, err
		}
		ours := e.StackStatus == "" && e.LogicalID == a.event.LogicalID && a.concerns(e.Resource)
		if ours && a.awaits(e.Resource) {
			waiting = e
		} else if ours || e.BeginsOperation() || e.Stable() {
			ended = e
			break
		}
		// Older events matter only if this one may have come after the request.
		if waiting.Status != "" && (!dated || waiting.Time.Before(a.sent.Add(datePrecision))) {
			break
		}
		if !deep && e.Time.Before(a.sent.Add(-searchDepth)) {
			break
		}
	}

	// An ending from before the request was sent is another request's.
	mayBeOurs := !ended.Time.Before(a.sent)
	later := func(e stackrecord.Event) bool { return dated && !e.Time.Before(a.sent.Add(dateSlack)) }
	switch {
	case later(ended), mayBeOurs && later(waiting):
		return over, nil
	case waiting.Status == "" && (!a.stack.InProgress() || mayBeOurs && ended.StackStatus == "" && ended.Status != ""):
		return seemsOver, nil
	case waiting.Status == "":
		return notShown, nil
	case mayBeOurs && a.event.undoneBy(waiting.Properties):
		return over, nil
	}
	if !dated {
		a.sent = waiting.Time
	}
	return awaited, nil
}

// concerns is false for what happens to another id of the resource. Cleanup
// may be deleting that one while this Delete is long over.
func (a *admission) concerns(r stackrecord.Resource) bool {
	return a.event.RequestType != cfn.RequestDelete || r.PhysicalID == "" || r.PhysicalID == a.event.PhysicalID
}

func (a *admission) awaits(r stackrecord.Resource) bool {
	return string(r.Status) == strings.ToUpper(string(a.event.RequestType))+"_IN_PROGRESS" && a.concerns(r)
}

// confirm checks, in one call, that what admitted the request has not changed.
// If it has, the engine goes back to admit, which may take many.
func (a *admission) confirm(ctx context.Context) error {
	if a.off {
		return nil
	}
	if a.unreadable != nil {
		return a.unreadable
	}
	if a.event.RequestType != cfn.RequestDelete && a.awaits(a.entry) {
		entry, err := a.records.Resource(ctx, a.id, a.event.LogicalID)
		if err == nil && (entry.Status != a.entry.Status || !entry.Time.Equal(a.entry.Time)) {
			return errMovedOn
		}
		return err
	}
	// No other request for the resource comes until the stack's status changes.
	stack, err := a.records.Stack(ctx, a.id)
	if errors.Is(err, stackrecord.ErrNoStack) || err == nil && (stack.Status != a.stack.Status || !stack.Began.Equal(a.stack.Began)) {
		return errMovedOn
	}
	return err
}

// successor is Request.Successor.
func (a *admission) successor(ctx context.Context) (physicalID string, known bool, err error) {
	switch {
	case a.stack == nil:
		return "", false, nil
	case a.stack.Status == types.StackStatusDeleteInProgress, a.stack.Status == types.StackStatusRollbackInProgress:
		return "", true, nil
	case a.stack.Status != types.StackStatusUpdateCompleteCleanupInProgress:
		return "", false, nil
	case a.entry.Status == types.ResourceStatusUpdateComplete:
		return a.entry.PhysicalID, true, nil
	}
	for e, err := range a.stack.History.Of(ctx, a.event.LogicalID) {
		switch {
		case awscall.Lasting(err):
			return "", false, nil
		case err != nil, !strings.HasPrefix(string(e.Status), "DELETE_"):
			return e.PhysicalID, e.Status == types.ResourceStatusUpdateComplete, err
		}
	}
	return "", true, nil
}
