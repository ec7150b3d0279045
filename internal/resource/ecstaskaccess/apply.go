package ecstaskaccess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/taskpolicy"
)

// maxWarningBytes leaves room for the rest of CloudFormation's 4,096.
const maxWarningBytes = 1500

// Apply adds the definition's access to whatever older revisions hold.
func (r *resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	var id string
	access, err := r.derive(ctx, req)
	if err == nil {
		id, err = r.grant(ctx, req, access.Policies)
	}
	warnings := access.Warnings

	// An Update that cannot read the records may be a rollback too.
	_, unreadable := req.Record()
	blind := unreadable != nil && !r.settings.Local && id == ""
	if req.PhysicalID != "" && (req.RollingBack || blind) && ctx.Err() == nil {
		h := readHistory(ctx, req)
		if err != nil {
			// An Update only adds, so the access to go back to is still there.
			id = cmp.Or(h.stable, req.PhysicalID)
			warnings = slices.Insert(warnings, 0, "the access was left as it was: "+err.Error())
		}
		// No Delete comes for an Update that never gave CloudFormation its id.
		if _, failed := req.FailedUpdate(ctx); failed && h.current == "" {
			abandoned := allBut(req.LogicalID, id, req.PhysicalID)
			if _, err := r.release(ctx, req, nil, func(l *taskpolicy.Ledger) { l.Release(abandoned) }); err != nil {
				warnings = slices.Insert(warnings, 0, "the failed update's access stays until the next cleanup: "+err.Error())
			}
		}
		err = ctx.Err()
	}
	if err != nil {
		return customresource.Result{}, err
	}
	for _, warning := range warnings {
		logctx.From(ctx).Warn(warning)
	}
	return customresource.Result{
		PhysicalID: id,
		Attributes: map[string]string{"TaskDefinitionArn": req.Properties.TaskDefinitionArn, "Warnings": summary(warnings)},
	}, nil
}

// derive returns the policies of the roles that the definition names.
func (r *resource) derive(ctx context.Context, req request) (taskaccess.Access, error) {
	name := req.Properties.TaskDefinitionArn
	if arn.IsARN(name) && !strings.HasPrefix(name, req.Stack.RegionalARN("ecs", "")) {
		return taskaccess.Access{}, fmt.Errorf("task definition %s is not in the stack's account and region", name)
	}
	access, err := r.lookup.Derive(ctx, name, req.Properties.options())
	if err != nil {
		return access, err
	}
	var named []taskaccess.Policy
	for _, p := range access.Policies {
		role, err := arn.Parse(p.Role)
		switch {
		case p.Role == "":
			access.Warnings = append(access.Warnings, fmt.Sprintf("the definition has no %s role, so nothing was granted to one", p.Use))
		case err == nil && role.AccountID != req.Stack.Account:
			access.Problems = append(access.Problems, fmt.Sprintf("role %s is not in the stack's account", p.Role))
		default:
			named = append(named, p)
		}
	}
	access.Policies = named
	if len(access.Problems) > 0 {
		// In full, since the reason may be cut short.
		logctx.From(ctx).Error("the task could not start", "problems", access.Problems)
		return access, errors.New(strings.Join(access.Problems, "; "))
	}
	return access, nil
}

// change is one role's part of a grant.
type change struct {
	role   string
	grants []taskaccess.Grant
	// needed is set by the plan, and begun once a write may have been sent.
	needed, begun bool
	// previous is what the holder had before.
	previous []taskaccess.Grant
}

// grant writes to all of the roles or to none. It returns the id even with an error.
func (r *resource) grant(ctx context.Context, req request, policies []taskaccess.Policy) (string, error) {
	editor, id := r.editor(req), newID(req.LogicalID, policies)
	add := func(c *change, l *taskpolicy.Ledger) {
		l.Held[id.holder] = c.grants
		if req.Revised && !req.RollingBack {
			l.Foreign = nil
			l.Release(allBut(req.LogicalID, id.String(), req.PhysicalID))
		}
	}
	var changes []*change
	for _, p := range policies {
		changes = append(changes, &change{role: p.RoleName(), grants: slices.Collect(maps.Keys(p.Grants))})
	}
	err := parallel.Each(ctx, rolesInFlight, changes, func(ctx context.Context, c *change) (err error) {
		c.needed, err = editor.Plan(ctx, c.role, func(l *taskpolicy.Ledger) {
			c.previous = l.Held[id.holder]
			add(c, l)
		})
		return err
	})
	if err != nil {
		return id.String(), err
	}

	changes = slices.DeleteFunc(changes, func(c *change) bool { return !c.needed })
	req.Carry.Add(int64(len(changes)))
	err = parallel.Each(ctx, rolesInFlight, changes, func(ctx context.Context, c *change) error {
		return editor.Commit(ctx, c.role, func(l *taskpolicy.Ledger) {
			c.begun = true
			add(c, l)
		})
	})
	if err != nil {
		return id.String(), errors.Join(err, undo(ctx, editor, id.holder, changes))
	}

	// The write may have been an earlier hop's, or a duplicate's. No service waits on a local run.
	if r.settings.Local || req.Carry.Load() == 0 && id.String() == req.PhysicalID {
		return id.String(), nil
	}
	_, written, err := editor.Roles(ctx, req.LogicalID)
	if err != nil {
		written = time.Now()
	}
	return id.String(), taskpolicy.Settle(ctx, written)
}

// undo includes the write that failed, which may have landed all the same.
func undo(ctx context.Context, editor *taskpolicy.Editor, holder taskpolicy.Holder, changes []*change) error {
	if ctx.Err() != nil {
		return nil // the next invocation finishes the work instead
	}
	return parallel.Each(ctx, rolesInFlight, changes, func(ctx context.Context, c *change) error {
		if !c.begun {
			return nil
		}
		_, err := editor.Update(ctx, c.role, func(l *taskpolicy.Ledger) {
			l.Held[holder] = c.previous
			if c.previous == nil {
				delete(l.Held, holder)
			}
		})
		if err != nil {
			return fmt.Errorf("the write to role %q may not be undone: %w", c.role, err)
		}
		return nil
	})
}

func summary(warnings []string) string {
	text := strings.ReplaceAll(strings.Join(warnings, "; "), "\n", "; ")
	if len(text) > maxWarningBytes {
		return fmt.Sprintf("%s... (the log has all %d)", strings.ToValidUTF8(text[:maxWarningBytes], ""), len(warnings))
	}
	return text
}
