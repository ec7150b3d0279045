package ecstaskaccess

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/ecs/taskpolicy"
)

// Delete removes the grants that nothing but the id's version needs. Where the
// records show which version stays, it also removes any that an abandoned Delete left.
func (r *resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	id, _ := parseID(req.PhysicalID)
	successor, known, err := req.Successor(ctx)
	if err != nil {
		return customresource.Result{}, err
	}
	discarded := func(holder taskpolicy.Holder) bool { return holder == id.holder }
	if known {
		discarded = allBut(req.LogicalID, successor)
	}
	stack, _ := req.Record()
	lastOfStack := stack != nil && stack.Deleting()

	editor := r.editor(req)
	var found atomic.Bool
	var changed atomic.Int64
	err = parallel.Each(ctx, rolesInFlight, r.rolesOf(ctx, req, id), func(ctx context.Context, role string) error {
		wrote, err := editor.Update(ctx, role, func(l *taskpolicy.Ledger) {
			if l.Release(discarded) {
				found.Store(true)
			}
			// With every Sid reworded, only the stack's end shows that nobody needs the policy.
			if lastOfStack && len(l.Held) == 0 {
				l.Foreign = nil
			}
		})
		if wrote {
			changed.Add(1)
		}
		return err
	})
	if err != nil {
		// CloudFormation may abandon this Delete, and the policy blocks its role's deletion.
		err = fmt.Errorf("grants may be left in inline policy %s: %w", taskpolicy.Name(req.Stack), err)
	}
	return customresource.Result{Found: found.Load(), Reason: fmt.Sprintf("roles changed: %d", changed.Load())}, err
}

// rolesOf returns every role that the resource may have written to.
func (r *resource) rolesOf(ctx context.Context, req request, id physicalID) []string {
	if req.PhysicalID == "" {
		// The state table knows the roles too, so the definition may well be gone.
		id.roles, _ = r.lookup.Roles(ctx, req.Properties.TaskDefinitionArn)
	}
	claimed, _, err := r.editor(req).Roles(ctx, req.LogicalID)
	if err != nil {
		logctx.From(ctx).Warn("cannot look for leftovers", "error", err.Error())
	}
	return slices.Compact(slices.Sorted(slices.Values(append(claimed, id.roles...))))
}
