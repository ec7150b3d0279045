package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// AtEnd is the FailAt that fails a deployment once every resource is done.
const AtEnd = "(end)"

// ErrInjected is the failure that FailAt asks for.
var ErrInjected = errors.New("another resource failed")

// Deployment describes a stack's creation or update.
type Deployment struct {
	Stack      string
	Template   string
	Parameters map[string]string
	// ChangeSet runs the update through a change set, as SAM and CDK do.
	ChangeSet bool
	// RetainExceptOnCreate is the stack flag of that name.
	RetainExceptOnCreate bool
	// FailAt fails the deployment just before this logical id, or AtEnd.
	FailAt string
}

// change is a resource that a deployment touched. old is nil if it was created.
type change struct {
	old, new *resource
	failed   bool
}

func (c change) replaced() bool { return c.old != nil && c.old.physicalID != c.new.physicalID }

// Deploy creates or updates a stack, one resource at a time, and returns its
// outputs. After a failure it rolls back, and returns the failure.
func (c *Cloud) Deploy(ctx context.Context, d Deployment) (map[string]string, error) {
	p, err := c.newPlan(d)
	if err != nil {
		return nil, err
	}
	s := c.stack(d.Stack)
	if s.plan == nil {
		return s.create(ctx, d, p)
	}
	return s.update(ctx, d, p)
}

func (s *stack) create(ctx context.Context, d Deployment, p *plan) (map[string]string, error) {
	s.resources = map[string]*resource{}
	s.cloud.EditRecords(s.name, func(r *Records) { *r = Records{RetainExceptOnCreate: d.RetainExceptOnCreate} })
	s.show(p)
	s.enter(types.StackStatusCreateInProgress)
	changes, outputs, failure := s.rollForward(ctx, d, p)
	if failure == nil {
		s.plan = p
		s.enter(types.StackStatusCreateComplete)
		return outputs, nil
	}

	s.enter(types.StackStatusRollbackInProgress)
	for _, c := range slices.Backward(changes) {
		if err := s.discard(ctx, c.new, s.removedByRollback(d, c), 1); err != nil {
			s.enter(types.StackStatusRollbackFailed)
			return nil, errors.Join(failure, err)
		}
	}
	s.enter(types.StackStatusRollbackComplete)
	return nil, failure
}

func (s *stack) update(ctx context.Context, d Deployment, p *plan) (map[string]string, error) {
	before := maps.Clone(s.resources)
	changeSet := &ChangeSet{Status: types.ExecutionStatusExecuteInProgress, Created: time.Now(), Removals: s.removals(p)}
	setChangeSet := func(status types.ExecutionStatus) {
		s.cloud.EditRecords(s.name, func(*Records) { changeSet.Status = status })
	}
	s.cloud.EditRecords(s.name, func(r *Records) {
		r.RetainExceptOnCreate, r.ChangeSet = d.RetainExceptOnCreate, nil
		if d.ChangeSet {
			r.ChangeSet = changeSet
		}
	})
	s.show(p)
	s.enter(types.StackStatusUpdateInProgress)
	changes, outputs, failure := s.rollForward(ctx, d, p)
	if failure != nil {
		setChangeSet(types.ExecutionStatusExecuteFailed)
		return nil, errors.Join(failure, s.rollBack(ctx, d, before, changes))
	}

	if s.cloud.Quirks.ChangeSetCompletesEarly {
		setChangeSet(types.ExecutionStatusExecuteComplete)
	}
	s.cleanUp(ctx, p, before)
	setChangeSet(types.ExecutionStatusExecuteComplete)
	s.plan = p
	s.enter(types.StackStatusUpdateComplete)
	return outputs, nil
}

func (s *stack) removals(p *plan) []Removal {
	var removals []Removal
	for _, name := range s.plan.order {
		if r := s.resources[name]; !slices.Contains(p.order, name) {
			policy := types.PolicyActionRetain
			if r.deletionPolicy == policyDelete {
				policy = types.PolicyActionDelete
			}
			removals = append(removals, Removal{LogicalID: name, Type: r.resourceType, PhysicalID: r.physicalID, Action: types.ChangeActionRemove, Policy: policy})
		}
	}
	return removals
}

func (s *stack) rollForward(ctx context.Context, d Deployment, p *plan) ([]change, map[string]string, error) {
	var changes []change
	for _, name := range p.order {
		if name == d.FailAt {
			return changes, nil, ErrInjected
		}
		r, err := p.resource(name)
		if err != nil {
			return changes, nil, err
		}
		old := s.resources[name]
		if old != nil && reflect.DeepEqual(old.properties, r.properties) {
			r.physicalID, r.attributes = old.physicalID, old.attributes
			s.resources[name] = r // its policies may be new
		} else {
			err := s.apply(ctx, old, r)
			changes = append(changes, change{old: old, new: r, failed: err != nil})
			if err != nil {
				return changes, nil, err
			}
		}
		p.publish(r)
	}
	if d.FailAt == AtEnd {
		return changes, nil, ErrInjected
	}
	outputs, err := p.outputs()
	return changes, outputs, err
}

// cleanUp deletes what a successful update removed or replaced. As in
// CloudFormation, a failure here shows only in the events.
func (s *stack) cleanUp(ctx context.Context, p *plan, before map[string]*resource) {
	for name := range before {
		if !slices.Contains(p.order, name) && !s.cloud.Quirks.ListsRemoved {
			s.forget(name)
		}
	}
	s.enter(types.StackStatusUpdateCompleteCleanupInProgress)
	for _, name := range slices.Backward(s.plan.order) {
		old := before[name]
		if !slices.Contains(p.order, name) {
			_ = s.discard(ctx, old, old.deletionPolicy == policyDelete, cleanupAttempts)
			s.forget(name)
		} else if now := s.resources[name]; now.physicalID != old.physicalID {
			_ = s.discard(ctx, old, now.replacePolicy == policyDelete, cleanupAttempts)
		}
	}
}

func (s *stack) rollBack(ctx context.Context, d Deployment, before map[string]*resource, changes []change) error {
	s.show(s.plan)
	s.enter(types.StackStatusUpdateRollbackInProgress)
	maps.Copy(s.resources, before)
	for _, c := range changes {
		if c.old == nil {
			continue
		}
		_, native := s.cloud.natives[c.old.resourceType]
		untouched := native && c.failed || c.replaced() && !c.failed && (native || !s.cloud.Quirks.SwappedUpdate)
		if untouched {
			s.report(c.old, c.old.physicalID, types.ResourceStatusUpdateComplete, nil)
			continue
		}
		from, restored := *c.new, *c.old
		if c.failed {
			from.physicalID = c.old.physicalID
		}
		if err := s.apply(ctx, &from, &restored); err != nil {
			s.enter(types.StackStatusUpdateRollbackFailed)
			return fmt.Errorf("rolling back: %w", err)
		}
	}

	s.enter(types.StackStatusUpdateRollbackCompleteCleanupInProgress)
	for _, c := range slices.Backward(changes) {
		if c.old == nil || c.replaced() {
			_ = s.discard(ctx, c.new, s.removedByRollback(d, c), cleanupAttempts)
		}
		if c.old == nil {
			s.forget(c.new.logicalID)
		}
	}
	s.enter(types.StackStatusUpdateRollbackComplete)
	return nil
}

// removedByRollback reports whether a rollback deletes what c brought about.
func (s *stack) removedByRollback(d Deployment, c change) bool {
	if c.old != nil && s.cloud.Quirks.RollbackByReplacePolicy {
		return c.new.replacePolicy == policyDelete
	}
	return c.new.deletionPolicy == policyDelete || c.new.deletionPolicy == policyRetainExceptOnCreate ||
		c.old == nil && d.RetainExceptOnCreate
}
