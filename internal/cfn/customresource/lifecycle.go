package customresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/stackrecord"
)

// lifecycle turns one event into calls of a resource's verbs.
type lifecycle[P Properties] struct {
	*run
	resource Resource[P]

	properties, old     P
	invalid, oldInvalid error
	revised             bool
}

func newLifecycle[P Properties](resource Resource[P], r *run) *lifecycle[P] {
	l := &lifecycle[P]{run: r, resource: resource}
	var shared, oldShared common
	l.properties, shared, l.invalid = decodeProperties[P](r.event.Properties)
	l.old, oldShared, l.oldInvalid = decodeProperties[P](r.event.OldProperties)
	l.revised = r.event.RequestType == cfn.RequestUpdate && shared.revision != oldShared.revision
	r.serviceTimeout = shared.serviceTimeout
	return l
}

func (l *lifecycle[P]) request() Request[P] {
	req := Request[P]{
		Stack: l.admission.id, LogicalID: l.event.LogicalID, Properties: l.properties,
		RollingBack: l.rollingBack(), run: l.run, confirm: l.admission.confirm,
	}
	req.Revised = l.revised && !req.RollingBack
	if l.resource.Issued(l.event.PhysicalID) {
		req.PhysicalID = l.event.PhysicalID
	}
	return req
}

func (l *lifecycle[P]) refusal() error {
	if l.event.RequestType == cfn.RequestCreate {
		return l.invalid
	}
	return nil
}

func (l *lifecycle[P]) perform(ctx context.Context) (Result, error) {
	req := l.request()
	switch {
	case l.event.RequestType == cfn.RequestDelete:
		return l.delete(ctx, req)
	case l.invalid != nil:
		return Result{}, l.invalid
	case req.RollingBack:
		return l.rollBack(ctx, req)
	}
	return l.resource.Apply(ctx, req)
}

func (l *lifecycle[P]) delete(ctx context.Context, req Request[P]) (Result, error) {
	// A failed Create may be tried again before its id is deleted. Then what
	// the properties name belongs to the Create that succeeded.
	entry := l.admission.entry
	retried := l.resource.Issued(entry.PhysicalID) && !strings.HasPrefix(string(entry.Status), "DELETE_")
	if req.PhysicalID == "" && (l.invalid != nil || retried) {
		return Result{Reason: "nothing was created"}, nil
	}
	result, err := l.resource.Delete(ctx, req)
	if vanished(err) {
		result.Reason, err = "nothing to remove: "+err.Error(), nil
	}
	return result, err
}

// rollBack puts the earlier state back, and then undoes a move that failed.
func (l *lifecycle[P]) rollBack(ctx context.Context, req Request[P]) (Result, error) {
	result, err := l.resource.Apply(ctx, req)
	if err != nil && !awscall.Lasting(err) {
		return result, err
	}
	if result.PhysicalID == "" {
		result.PhysicalID = l.earlierID(ctx)
	}
	if result.PhysicalID == l.event.PhysicalID {
		err = errors.Join(err, req.Skip(l.undoFailedMove(ctx, req)))
	}
	return result, err
}

// earlierID returns the id that the resource had before this operation.
func (l *lifecycle[P]) earlierID(ctx context.Context) string {
	id := l.event.PhysicalID
	if l.admission.stack != nil {
		for e := range l.admission.stack.History.Of(ctx, l.event.LogicalID) {
			id = cmp.Or(e.PhysicalID, id)
		}
	}
	return id
}

// undoFailedMove removes what this resource's failed or cancelled Update wrote
// to a new target. CloudFormation never learnt that id, so no Delete will come.
func (l *lifecycle[P]) undoFailedMove(ctx context.Context, req Request[P]) error {
	if l.oldInvalid != nil || l.old.Target() == l.properties.Target() || l.admission.stack == nil {
		return nil
	}
	req.Properties, req.PhysicalID, req.successor = l.old, "", l.event.PhysicalID

	// Only look at first: in a large stack, the events cost far more to read.
	looking := req
	looking.confirm = func(context.Context) error { return errors.New("only looking") }
	seen, err := l.resource.Delete(ctx, looking)
	if err == nil || awscall.Lasting(err) {
		if !seen.Found {
			return nil
		}
		var undone stackrecord.Event
		if undone, err = l.admission.lastEventBut(ctx, types.ResourceStatusUpdateInProgress); undone.Status == types.ResourceStatusUpdateFailed {
			_, err = l.resource.Delete(ctx, req)
		}
	}
	if err != nil && !vanished(err) {
		return fmt.Errorf("what the failed update wrote may be left on %q: %w", l.old.Target(), err)
	}
	return nil
}

// vanished reports whether a Delete's target is gone, with no passing fault joined to that.
func vanished(err error) bool { return errors.Is(err, awscall.ErrMissing) && awscall.Lasting(err) }

// excuse is the one rule for which final errors do not fail the request. It
// returns the start of the warning, or "" if the request fails.
func (l *lifecycle[P]) excuse(result Result) string {
	updating := l.event.RequestType == cfn.RequestUpdate
	switch {
	case l.rollingBack():
		// Failing would not put anything back, and would block the deploy that can.
		return incompleteRollback
	case updating && l.admission.unreadable != nil && result.InPlace:
		// This may be a rollback. If it is not, it had nothing to do.
		return "nothing was changed"
	case l.event.RequestType == cfn.RequestDelete && !l.resource.Issued(l.event.PhysicalID) && !result.Found:
		// Whatever stopped the Create must not stop its rollback.
		return "found nothing to remove, but could not look everywhere"
	}
	return ""
}

func (l *lifecycle[P]) watch(ctx context.Context) error {
	watcher, ok := l.resource.(Watcher[P])
	if !ok {
		return nil
	}
	l.admission.stack, l.admission.unreadable = nil, errOver
	return watcher.Watch(ctx, l.request())
}
