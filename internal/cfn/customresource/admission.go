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
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// The records may lag behind a request. Only looks that succeed count
	// towards maxLooks, so that throttling cannot use the allowance up.
	maxLooks     = 60
	lookInterval = 500 * time.Millisecond
	maxLag       = maxLooks * lookInterval
	// Every deepLook-th look may read the whole operation's events.
	deepLook = 10
)

var (
	errOver     = errors.New("the request is over")
	errNotShown = errors.New("CloudFormation is not waiting for this request")
	// errMovedOn is a cancellation, so that no resource takes it for a lasting fault and goes on.
	errMovedOn = fmt.Errorf("the stack has moved on: %w", context.Canceled)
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
	// sent is when CloudFormation sent the request, or zero if its URL does not say.
	sent time.Time

	// These are as of the last look. entry is the resource's, in the stack's
	// list, and shown is when the records say that the wait for an answer began.
	stack      *stackrecord.Stack
	entry      stackrecord.Resource
	entryRead  bool
	shown      time.Time
	unreadable error
}

// admit fails with errOver or errNotShown unless the request is awaited. A
// lasting failure to read the records is kept in a.unreadable instead.
func (a *admission) admit(ctx context.Context) error {
	var seen verdict
	looks := &a.event.Hop.Looks
	err := wait.For{What: "the stack's records to show this request", Every: lookInterval}.Until(ctx, func(ctx context.Context) (_ bool, err error) {
		if seen, err = a.look(ctx, *looks%deepLook == deepLook-1); err != nil {
			return false, err
		}
		*looks++
		return seen == over || seen == awaited || *looks >= maxLooks, nil
	})
	switch {
	case awscall.Lasting(err):
		a.stack, a.unreadable = nil, err
		return nil
	case err != nil, seen == seemsAwaited:
		return err
	case seen == awaited:
		*looks = 0
		return nil
	case seen == notShown:
		return fmt.Errorf("%w: stack %q shows no %s of %s under way", errNotShown, a.id.Name, a.event.RequestType, a.event.LogicalID)
	}
	return errOver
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
	case a.entry.Status == types.ResourceStatusUpdateComplete && !a.concerns(a.entry):
		return a.entry.PhysicalID, true, nil
	}
	last, err := a.lastEventBut(ctx, "DELETE_")
	if awscall.Lasting(err) {
		return "", false, nil
	}
	// With rollback disabled, an earlier operation may have replaced it. So only its entry shows that it is leaving.
	leaving := last.Status == "" && a.entryRead && a.concerns(a.entry)
	return last.PhysicalID, err == nil && (leaving || last.Status == types.ResourceStatusUpdateComplete), err
}

// lastEventBut returns the resource's last event in this operation whose status
// lacks a prefix, or the zero Event.
func (a *admission) lastEventBut(ctx context.Context, prefix types.ResourceStatus) (stackrecord.Event, error) {
	for e, err := range a.stack.History.Of(ctx, a.event.LogicalID) {
		if err != nil || !strings.HasPrefix(string(e.Status), string(prefix)) {
			return e, err
		}
	}
	return stackrecord.Event{}, nil
}
