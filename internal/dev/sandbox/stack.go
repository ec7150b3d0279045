package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

const (
	policyDelete               = "Delete"
	policyRetainExceptOnCreate = "RetainExceptOnCreate"

	// cleanupAttempts is how often a Delete in cleanup is tried before it is abandoned.
	cleanupAttempts = 3
)

// stack is a stack as the runner knows it. One operation runs on it at a time.
type stack struct {
	cloud *Cloud
	name  string
	// records is guarded by cloud.mu.
	records Records

	// plan is nil unless the stack has been created.
	plan      *plan
	resources map[string]*resource
}

// Deletion describes a stack's deletion.
type Deletion struct {
	Stack string
	// Retain lists logical ids to skip, as --retain-resources does.
	Retain []string
}

// Delete deletes a stack, dependents first. It stops at a failure, and can be
// called again.
func (c *Cloud) Delete(ctx context.Context, d Deletion) error {
	s := c.stack(d.Stack)
	s.enter(types.StackStatusDeleteInProgress)
	if s.plan != nil {
		for _, name := range slices.Backward(s.plan.order) {
			r := s.resources[name]
			if r == nil {
				continue
			}
			if err := s.discard(ctx, r, r.deletionPolicy == policyDelete && !slices.Contains(d.Retain, name), 1); err != nil {
				s.enter(types.StackStatusDeleteFailed)
				return err
			}
			delete(s.resources, name)
		}
	}
	s.plan = nil
	s.enter(types.StackStatusDeleteComplete)
	return nil
}

// enter moves the stack to a status.
func (s *stack) enter(status types.StackStatus) {
	s.cloud.EditRecords(s.name, func(r *Records) { r.Status = status })
	s.cloud.emit(s.name, StackEvent(s.name, status))
}

// show makes p the template and parameters that the records show.
func (s *stack) show(p *plan) {
	s.cloud.EditRecords(s.name, func(r *Records) { r.Template, r.Parameters = p.body, p.parameters })
}

// report records an event for r. It becomes r's entry in the resource list
// only if r is the current version: a replaced one is not listed.
func (s *stack) report(r *resource, physicalID string, status types.ResourceStatus, cause error) {
	event := Event{LogicalID: r.logicalID, Type: r.resourceType, PhysicalID: physicalID, Status: string(status)}
	if cause != nil {
		event.Reason = cause.Error()
	}
	if s.resources[r.logicalID] == r {
		s.cloud.EditRecords(s.name, func(records *Records) { records.list(event) })
	}
	s.cloud.emit(s.name, event)
}

// forget takes a resource out of the stack.
func (s *stack) forget(logicalID string) {
	delete(s.resources, logicalID)
	s.cloud.EditRecords(s.name, func(r *Records) { r.unlist(logicalID) })
}

// apply creates r, or updates old to it, and makes r the current version.
func (s *stack) apply(ctx context.Context, old, r *resource) error {
	provider, err := s.cloud.provider(r.resourceType)
	if err != nil {
		return err
	}
	started, failed, completed := types.ResourceStatusCreateInProgress, types.ResourceStatusCreateFailed, types.ResourceStatusCreateComplete
	var oldID string
	if old != nil {
		started, failed, completed = types.ResourceStatusUpdateInProgress, types.ResourceStatusUpdateFailed, types.ResourceStatusUpdateComplete
		oldID = old.physicalID
	}
	s.resources[r.logicalID] = r
	if s.cloud.Quirks.EventsNameNewIDOnly {
		s.report(r, "", started, nil)
	} else {
		s.report(r, oldID, started, nil)
	}
	err = provider.apply(ctx, old, r)
	if r.physicalID == "" {
		r.physicalID = oldID
	}
	if err != nil {
		s.report(r, r.physicalID, failed, err)
		return fmt.Errorf("%s: %w", r.logicalID, err)
	}
	s.report(r, r.physicalID, completed, nil)
	return nil
}

// discard deletes r, or records that it was retained.
func (s *stack) discard(ctx context.Context, r *resource, remove bool, attempts int) error {
	if !remove {
		s.report(r, r.physicalID, types.ResourceStatusDeleteSkipped, nil)
		return nil
	}
	provider, err := s.cloud.provider(r.resourceType)
	if err != nil {
		return err
	}
	for range attempts {
		s.report(r, r.physicalID, types.ResourceStatusDeleteInProgress, nil)
		if r.physicalID != "" {
			err = provider.remove(ctx, r)
		}
		if err == nil {
			s.report(r, r.physicalID, types.ResourceStatusDeleteComplete, nil)
			return nil
		}
		s.report(r, r.physicalID, types.ResourceStatusDeleteFailed, err)
	}
	return fmt.Errorf("%s: %w", r.logicalID, err)
}
