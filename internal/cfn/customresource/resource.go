package customresource

import (
	"context"
	"sync/atomic"

	"stackhand/internal/cfn/stackrecord"
)

// Properties is a resource's typed properties: a struct whose field names are
// the property names. Revision, ServiceToken and ServiceTimeout are left out.
type Properties interface {
	// Validate reports every problem at once, with errors.Join.
	Validate() error
}

// Resource is a resource's whole behaviour.
//
// Both verbs must be idempotent. Events are duplicated, and work that the
// context's deadline cuts short starts again from the top in a new invocation,
// provided that the error wraps the context's. Both must read first, and call
// Request.Confirm just before they write.
type Resource[P Properties] interface {
	// Apply serves Create and Update: it converges on req.Properties. When the
	// target changes it returns a new id and only adds, since CloudFormation
	// sends a Delete for whichever id it ends up discarding.
	Apply(ctx context.Context, req Request[P]) (Result, error)

	// Delete removes what req.PhysicalID stands for, and succeeds without a
	// write if nothing of ours is there. After a failed or cancelled Create the
	// id is not one that Apply returned. The properties may be invalid.
	Delete(ctx context.Context, req Request[P]) (Result, error)
}

// Request is what CloudFormation asks of a resource.
type Request[P Properties] struct {
	Stack     stackrecord.ID
	LogicalID string
	// PhysicalID is empty on Create, and only then.
	PhysicalID string
	Properties P
	// Revised is set on an Update that changes Revision.
	Revised bool
	// RollingBack means that an input that has vanished must be skipped with a
	// warning: a failure now would wedge the stack.
	RollingBack bool
	// Carry is one number that lasts from each of a request's invocations to
	// the next, such as a count of finished work. It starts at zero.
	Carry *atomic.Int64

	old  P
	gate *gate
}

// Confirm fails unless CloudFormation is waiting for this request right now.
func (r Request[P]) Confirm(ctx context.Context) error { return r.gate.confirm(ctx) }

// Record returns the stack as it was read when CloudFormation was found to be
// waiting, so a nil error counts as a Confirm at the start of the invocation.
// An Update or Delete runs even if the records cannot be read, so that one
// with nothing to write cannot wedge a rollback.
func (r Request[P]) Record() (*stackrecord.Stack, error) { return r.gate.stack, r.gate.unreadable }

// FailedUpdate returns the properties of this resource's own failed or
// cancelled Update, if the request is that Update's rollback. CloudFormation
// got no new id from it, so no Delete will undo what it wrote to a new target.
func (r Request[P]) FailedUpdate(ctx context.Context) (properties P, ok bool) {
	return r.old, r.RollingBack && r.gate.followsFailedUpdate(ctx)
}

// Result is a successful answer.
type Result struct {
	// PhysicalID changes exactly when the target does. Delete leaves it empty.
	PhysicalID string
	// Attributes must hold every attribute, even if empty: a GetAtt of an
	// absent one fails the stack.
	Attributes map[string]string
	// Reason says what was done or skipped. It is logged too.
	Reason string
}
