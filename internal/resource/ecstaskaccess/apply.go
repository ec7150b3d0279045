package ecstaskaccess

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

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
	var result customresource.Result
	access, err := r.derive(ctx, req)
	id := newID(req.LogicalID, access.Policies)
	result.InPlace = id.String() == req.PhysicalID && !req.Revised && len(access.Policies) > 0
	if err == nil {
		err = r.grant(ctx, req, id, access.Policies)
	}
	if err == nil {
		result.PhysicalID = id.String()
	} else {
		// An Update only adds, so a rollback that ends here still has the access to go back to.
		access.Warnings = slices.Insert(access.Warnings, 0, "the access was left as it was: "+err.Error())
	}
	for _, warning := range access.Warnings {
		logctx.From(ctx).Warn(warning)
	}
	result.Attributes = map[string]string{"TaskDefinitionArn": req.Properties.TaskDefinitionArn, "Warnings": summary(access.Warnings)}
	return result, err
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

// grant writes to the roles once IAM is known to accept every write, and waits until they are in force.
func (r *resource) grant(ctx context.Context, req request, id physicalID, policies []taskaccess.Policy) error {
	editor := r.editor(req)
	add := func(p taskaccess.Policy) taskpolicy.Edit {
		return func(l *taskpolicy.Ledger) {
			l.Held[id.holder] = slices.Collect(maps.Keys(p.Grants))
			if req.Revised {
				l.Foreign = nil
				l.Release(allBut(req.LogicalID, id.String(), req.PhysicalID))
			}
		}
	}
	var (
		mu      sync.Mutex
		changed []taskaccess.Policy
	)
	err := parallel.Each(ctx, rolesInFlight, policies, func(ctx context.Context, p taskaccess.Policy) error {
		needed, err := editor.Plan(ctx, p.RoleName(), add(p))
		mu.Lock()
		defer mu.Unlock()
		if needed {
			changed = append(changed, p)
		}
		return err
	})
	if err == nil {
		err = parallel.Each(ctx, rolesInFlight, changed, func(ctx context.Context, p taskaccess.Policy) error {
			return editor.Commit(ctx, p.RoleName(), add(p))
		})
	}
	// No service waits on a local run.
	if err != nil || r.settings.Local {
		return err
	}
	// The write may have been an earlier invocation's, or a duplicate's.
	_, written, _ := editor.Roles(ctx, req.LogicalID) // without the table, nothing was written
	return taskpolicy.Settle(ctx, written)
}

func summary(warnings []string) string {
	text := strings.ReplaceAll(strings.Join(warnings, "; "), "\n", "; ")
	if len(text) > maxWarningBytes {
		return fmt.Sprintf("%s... (the log has all %d)", strings.ToValidUTF8(text[:maxWarningBytes], ""), len(warnings))
	}
	return text
}
