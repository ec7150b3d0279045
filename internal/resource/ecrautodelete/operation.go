package ecrautodelete

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/cfn/stackrecord"
)

// operation is what has happened to a stack since it was last stable.
type operation struct {
	history    *stackrecord.History
	lastStable time.Time
	// events holds the resources' events, oldest first.
	events []stackrecord.Event
	// forward holds those from before any rollback, cleanup or deletion.
	forward []stackrecord.Event
	// undone counts those from before an update began to roll back, if one did.
	undone int
	// updated is set if an update has begun. retried is set if that followed a
	// failure with rollback disabled, perhaps with another template.
	updated, retried bool
}

func readOperation(ctx context.Context, history *stackrecord.History) (operation, error) {
	op := operation{history: history}
	var recent []stackrecord.Event
	for event, err := range history.All(ctx) {
		if err != nil {
			return op, err
		}
		if event.Stable() {
			op.lastStable = event.Time
			break
		}
		recent = append(recent, event)
	}
	forward := true
	for _, event := range slices.Backward(recent) {
		switch event.StackStatus {
		case "":
			op.events = append(op.events, event)
			if forward {
				op.forward = append(op.forward, event)
			}
		case types.StackStatusCreateInProgress:
			forward = true
		case types.StackStatusUpdateInProgress:
			op.updated, op.retried = true, op.retried || !forward
			forward = true
		case types.StackStatusUpdateRollbackInProgress:
			op.undone = cmp.Or(op.undone, len(op.events))
			forward = false
		default:
			forward = false
		}
	}
	return op, nil
}

// skipped reports whether CloudFormation has passed over the repository.
func (op operation) skipped(logicalID, name string) bool {
	return slices.ContainsFunc(op.events, func(e stackrecord.Event) bool {
		return e.Status == types.ResourceStatusDeleteSkipped && e.Type == repositoryType && (e.LogicalID == logicalID || e.PhysicalID == name)
	})
}

// leftMidway reports whether a change to the resource failed, or has yet to
// be rolled back. Then the template may not be the one that the resource goes
// by, and its name may be that of someone else's repository.
func (op operation) leftMidway(logicalID string) bool {
	for i, e := range slices.Backward(op.events) {
		if e.LogicalID == logicalID && !strings.HasPrefix(string(e.Status), "DELETE_") {
			return !settles(e) || i < op.undone
		}
	}
	return false
}

func (op operation) onceComplete(ctx context.Context) (bool, error) {
	for event, err := range op.history.All(ctx) {
		if err != nil || event.Completed() {
			return err == nil, err
		}
	}
	return false, nil
}

// creatorOf returns the logical id under which this operation created the
// repository, if it did, and whether it did so to replace another.
func (op operation) creatorOf(ctx context.Context, name string) (logicalID string, replacement bool, err error) {
	for _, e := range op.forward {
		if e.Type != repositoryType || e.PhysicalID != name || op.imported(e.LogicalID) {
			continue
		}
		if e.Status == types.ResourceStatusCreateComplete {
			return e.LogicalID, false, nil
		}
		if e.Status == types.ResourceStatusUpdateComplete {
			if before, err := op.heldBefore(ctx, e); before == "" || before == name {
				return "", false, err
			}
			return e.LogicalID, true, nil
		}
	}
	return "", false, nil
}

// replacerOf returns the logical id that this operation moved from the
// repository to another, if any.
func (op operation) replacerOf(ctx context.Context, name string) (string, error) {
	for _, e := range op.forward {
		if e.Type != repositoryType || e.Status != types.ResourceStatusUpdateComplete || e.PhysicalID == name || e.PhysicalID == "" {
			continue
		}
		before, err := op.heldBefore(ctx, e)
		if err != nil {
			return "", err
		}
		if before == name {
			return e.LogicalID, nil
		}
	}
	return "", nil
}

func (op operation) imported(logicalID string) bool {
	return slices.ContainsFunc(op.events, func(e stackrecord.Event) bool {
		return e.LogicalID == logicalID && strings.HasPrefix(string(e.Status), "IMPORT_")
	})
}

// vouchesFor reports whether the policies in id are those of the template that
// failed. They are not if it issued a different id for the repository.
func (op operation) vouchesFor(ourLogicalID string, id physicalID) bool {
	return !slices.ContainsFunc(op.forward, func(e stackrecord.Event) bool {
		issued, _ := parseID(e.PhysicalID)
		return e.LogicalID == ourLogicalID && issued.repository == id.repository && issued != id
	})
}

// heldBefore returns the repository that an updated resource stood for when
// the stack was last stable, or "" if the events leave any doubt.
func (op operation) heldBefore(ctx context.Context, updated stackrecord.Event) (string, error) {
	first := op.forward[slices.IndexFunc(op.forward, func(e stackrecord.Event) bool { return e.LogicalID == updated.LogicalID })]
	if !strings.HasPrefix(string(first.Status), "UPDATE_") {
		return "", nil // it was created or imported, so older events are about another resource
	}
	// The update's first event usually names the old id, which saves paging through years.
	if first.Status == types.ResourceStatusUpdateInProgress && first.PhysicalID != "" && first.PhysicalID != updated.PhysicalID {
		return first.PhysicalID, nil
	}

	// Otherwise go back to the last operation that succeeded. What a failed one
	// did was undone, unless its rollback left the resource on another repository.
	var committed, undoing bool
	var restoredTo string
	for e, err := range op.history.All(ctx) {
		switch {
		case err != nil:
			return "", err
		case e.Stable():
			committed, undoing = e.Completed(), !e.Completed()
		case e.StackStatus == types.StackStatusUpdateRollbackInProgress:
			undoing = false
		case e.LogicalID != updated.LogicalID || e.Type != repositoryType || !settles(e):
		case undoing && restoredTo == "":
			restoredTo = e.PhysicalID
		case committed && (restoredTo == "" || restoredTo == e.PhysicalID):
			return e.PhysicalID, nil
		case committed:
			return "", nil
		}
	}
	return "", nil
}

// settles reports whether the event fixes which repository a resource stands for.
func settles(e stackrecord.Event) bool {
	return e.PhysicalID != "" && slices.Contains([]types.ResourceStatus{
		types.ResourceStatusCreateComplete, types.ResourceStatusUpdateComplete, types.ResourceStatusImportComplete,
	}, e.Status)
}
