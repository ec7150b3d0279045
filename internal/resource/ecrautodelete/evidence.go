package ecrautodelete

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/stackrecord"
)

const repositoryType = "AWS::ECR::Repository"

// contents is what a stack is made of just now.
type contents struct {
	stack     *stackrecord.Stack
	resources []stackrecord.Resource
	template  string
}

func (r *resource) readContents(ctx context.Context, stack *stackrecord.Stack) (contents, error) {
	c := contents{stack: stack}
	err := parallel.Do(ctx,
		func(ctx context.Context) (err error) {
			c.resources, err = r.records.Resources(ctx, stack.ID)
			return err
		},
		func(ctx context.Context) (err error) {
			c.template, err = r.records.Template(ctx, stack.ID)
			return err
		},
	)
	return c, err
}

// owner finds the stack's entry for a repository. A creation that failed may
// name someone else's, having failed because that exists. One in progress
// counts, since CloudFormation starts dependents before a resource is stable.
func (c contents) owner(name string) (stackrecord.Resource, bool) {
	unproven := []cfntypes.ResourceStatus{cfntypes.ResourceStatusCreateFailed, cfntypes.ResourceStatusImportFailed}
	for _, entry := range c.resources {
		if entry.Type == repositoryType && entry.PhysicalID == name && !slices.Contains(unproven, entry.Status) {
			return entry, true
		}
	}
	return stackrecord.Resource{}, false
}

func (c contents) policies(logicalID string) policies {
	return evaluatePolicies(c.template, c.stack, logicalID)
}

func (r *resource) forecast(ctx context.Context, req request, name string) (forecast, error) {
	f := forecast{policies: unknownPolicies}
	var c contents
	stack, err := req.Record()
	if err == nil {
		c, err = r.readContents(ctx, stack)
	}
	if err == nil || errors.Is(err, stackrecord.ErrNoStack) {
		if entry, ok := c.owner(name); ok {
			return forecast{owned: true, policies: c.policies(entry.LogicalID)}, nil
		}
		f.consent, err = r.consents(ctx, req.Stack, name)
		if missing(err) {
			f.missing, err = true, nil
		}
	}
	f.failed = err != nil
	return f, err
}

func (r *resource) consents(ctx context.Context, stack stackrecord.ID, name string) (bool, error) {
	arn := stack.RepositoryARN(name)
	out, err := r.ecr.ListTagsForResource(ctx, &ecr.ListTagsForResourceInput{ResourceArn: &arn})
	if err != nil {
		return false, awscall.Explain(err, arn)
	}
	return slices.ContainsFunc(out.Tags, func(tag types.Tag) bool {
		return aws.ToString(tag.Key) == consentTag && aws.ToString(tag.Value) == stack.Name
	}), nil
}

// gather reads the facts that the stack's phase calls for.
func (r *resource) gather(ctx context.Context, req request, id physicalID) (facts, error) {
	stack, err := req.Record()
	if errors.Is(err, stackrecord.ErrNoStack) {
		consent, err := r.consents(ctx, req.Stack, id.repository)
		return facts{phase: noStack, consent: consent}, err
	}
	if err != nil {
		return facts{}, err
	}
	c, err := r.readContents(ctx, stack)
	if err != nil {
		return facts{}, err
	}
	op, err := readOperation(ctx, stack.History)
	if err != nil {
		return facts{}, err
	}
	switch stack.Status {
	case cfntypes.StackStatusDeleteInProgress:
		return r.deletionFacts(ctx, c, op, id)
	case cfntypes.StackStatusRollbackInProgress,
		cfntypes.StackStatusUpdateRollbackInProgress,
		cfntypes.StackStatusUpdateRollbackCompleteCleanupInProgress:
		return rollbackFacts(ctx, c, op, req.LogicalID, id)
	case cfntypes.StackStatusUpdateCompleteCleanupInProgress:
		return r.cleanupFacts(ctx, c, op, id.repository)
	default:
		return facts{}, nil
	}
}

func (r *resource) deletionFacts(ctx context.Context, c contents, op operation, id physicalID) (facts, error) {
	entry, owned := c.owner(id.repository)
	f := facts{phase: deleting, forced: c.stack.Forced, owned: owned}
	f.skipped = op.skipped(entry.LogicalID, id.repository) || entry.Status == cfntypes.ResourceStatusDeleteSkipped ||
		entry.Status == cfntypes.ResourceStatusDeleteComplete // what has the name now is another repository
	if owned {
		f.policy = c.policies(entry.LogicalID).deletion
		// An update that never finished may not have brought its policy as far as the repository.
		f.inDoubt = op.leftMidway(entry.LogicalID) || op.updated && id.policies.deletion != policyDelete
		return f, nil
	}
	var err error
	f.consent, err = r.consents(ctx, c.stack.ID, id.repository)
	if f.consent {
		f.onceComplete, err = op.onceComplete(ctx)
	}
	return f, err
}

func rollbackFacts(ctx context.Context, c contents, op operation, ourLogicalID string, id physicalID) (facts, error) {
	f := facts{phase: rollingBack}
	logicalID, replacement, err := op.creatorOf(ctx, id.repository)
	// A replacement that the stack still lists has not been undone, and may never be.
	if _, listed := c.owner(id.repository); logicalID == "" || replacement && listed {
		return f, err
	}
	f.created, f.skipped = true, op.skipped(logicalID, id.repository)
	undoingCreate := c.stack.Status == cfntypes.StackStatusRollbackInProgress
	f.inDoubt = op.retried && !undoingCreate

	visible := c.policies(logicalID).inRollback(replacement)
	switch {
	case c.stack.RetainExceptOnCreate && !replacement:
		f.policy = policyDelete
	case undoingCreate:
		f.policy = visible
	case replacement && visible != policyDelete:
		f.policy = visible // CloudFormation may go by the old template
	case !op.vouchesFor(ourLogicalID, id):
		f.policy = policyUnknown
	default:
		f.policy = id.policies.inRollback(replacement)
	}
	return f, nil
}

func (r *resource) cleanupFacts(ctx context.Context, c contents, op operation, name string) (facts, error) {
	entry, owned := c.owner(name)
	f := facts{phase: cleaningUp, owned: owned}
	if !owned {
		logicalID, err := op.replacerOf(ctx, name)
		if err != nil {
			return f, err
		}
		if logicalID != "" {
			f.replaced, f.skipped, f.policy = true, op.skipped(logicalID, name), c.policies(logicalID).replace
			return f, nil
		}
	}

	removals, err := r.records.Removals(ctx, c.stack, op.lastStable)
	for _, removal := range removals {
		// A removed resource may still be listed, but only under its own logical id.
		if removal.Type == repositoryType && removal.PhysicalID == name && (!owned || entry.LogicalID == removal.LogicalID) {
			f.removed, f.skipped = true, op.skipped(removal.LogicalID, name)
			f.policy = cmp.Or(policy(removal.Policy), policyUnknown)
		}
	}
	return f, err
}
