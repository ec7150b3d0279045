package ecstaskaccess

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/ecs/taskpolicy"
)

// Delete removes the grants that nothing but the id's version needs.
func (r *resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	id, issued := parseID(req.PhysicalID)
	h := readHistory(ctx, req)
	match := discarded(req, h)
	if !issued && req.Properties.TaskDefinitionArn != "" {
		// The state table knows the roles too, so the definition may well be gone.
		id.roles, _ = r.lookup.Roles(ctx, req.Properties.TaskDefinitionArn)
	}

	var ours atomic.Bool
	changed, err := r.release(ctx, req, id.roles, func(l *taskpolicy.Ledger) {
		held := len(l.Held)
		l.Release(match)
		if len(l.Held) < held {
			ours.Store(true)
		}
		// With every Sid reworded, only the stack's end shows that nobody needs the policy.
		if h.stackStatus == types.StackStatusDeleteInProgress && len(l.Held) == 0 {
			l.Foreign = nil
		}
	})
	switch {
	case err == nil:
		return customresource.Result{Reason: fmt.Sprintf("roles changed: %d", changed)}, nil
	case !issued && !ours.Load() && ctx.Err() == nil:
		// Whatever stopped the Create must not stop its rollback.
		return customresource.Result{Reason: "warning: found nothing to remove, but could not look everywhere: " + err.Error()}, nil
	default:
		// CloudFormation may abandon this Delete, and the policy blocks its role's deletion.
		return customresource.Result{}, fmt.Errorf("grants may be left in inline policy %s: %w", taskpolicy.Name(req.Stack), err)
	}
}

// discarded matches the versions that a Delete ends. That is the id's own,
// and, where the events prove it safe, any that an abandoned Delete left.
func discarded(req request, h history) func(taskpolicy.Holder) bool {
	id, issued := parseID(req.PhysicalID)
	cleaningUp := h.stackStatus == types.StackStatusUpdateCompleteCleanupInProgress
	_, replaced := parseID(h.current)
	switch {
	case cleaningUp && h.current == req.PhysicalID:
		// A late duplicate, for an id that has since come back.
		return func(taskpolicy.Holder) bool { return false }
	case cleaningUp && replaced:
		return allBut(req.LogicalID, h.current)
	case !issued, // the Create failed or was cancelled
		h.stackStatus == types.StackStatusDeleteInProgress,
		cleaningUp && h.stable == req.PhysicalID: // the resource was removed
		return allBut(req.LogicalID)
	default:
		return func(holder taskpolicy.Holder) bool { return holder == id.holder }
	}
}

// release edits roles, and every other that the resource has written to. It
// returns how many changed.
func (r *resource) release(ctx context.Context, req request, roles []string, edit taskpolicy.Edit) (int64, error) {
	editor := r.editor(req)
	recorded, _, err := editor.Roles(ctx, req.LogicalID)
	if err != nil {
		logctx.From(ctx).Warn("cannot look for leftovers", "error", err.Error())
	}
	roles = slices.Compact(slices.Sorted(slices.Values(append(recorded, roles...))))

	var changed atomic.Int64
	err = parallel.Each(ctx, rolesInFlight, roles, func(ctx context.Context, role string) error {
		wrote, err := editor.Update(ctx, role, edit)
		if wrote {
			changed.Add(1)
		}
		return err
	})
	return changed.Load(), err
}
