package story

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
)

// stack is one of a chapter's stacks. Its methods start an operation, and those in follow.go wait for it.
//
// A call that starts an operation is not cut short by an interrupt: it could land after the cleanup had looked.
type stack struct {
	*chapter
	name string
	// id is empty until the stack has been created.
	id string
	// lastEvent is the id of the newest event that has been read.
	lastEvent string
	operation
}

// describeStack returns nil if there is no such stack.
func (s *Story) describeStack(ctx context.Context, name string) (*types.Stack, error) {
	out, err := s.cloudFormation.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	switch {
	case awscall.Code(err) == "ValidationError" && strings.Contains(err.Error(), "does not exist"):
		return nil, nil
	case err != nil || len(out.Stacks) == 0:
		return nil, awscall.Explain(err, name)
	}
	return &out.Stacks[0], nil
}

// newStack takes a stack's name for the chapter, if it is free.
func (c *chapter) newStack(ctx context.Context, short string) *stack {
	s := &stack{chapter: c, name: c.Name + "-" + short}
	c.do(func() error {
		existing, err := c.describeStack(ctx, s.name)
		if existing != nil {
			return taken("stack", s.name)
		}
		if err == nil {
			c.stacks = append(c.stacks, s)
		}
		return err
	})
	return s
}

// start begins an operation. token lets CloudFormation tell a retried call from a second one.
func (s *stack) start(ctx context.Context, call func(ctx context.Context, token *string) error) {
	s.operation = operation{}
	s.do(ctx.Err)
	s.do(func() error {
		return awscall.Explain(call(context.WithoutCancel(ctx), new("stackhand-"+rand.Text())), s.name)
	})
}

// create creates the stack, and waits until that has succeeded.
func (s *stack) create(ctx context.Context, parts ...string) {
	s.start(ctx, func(ctx context.Context, token *string) error {
		out, err := s.cloudFormation.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: &s.name, TemplateBody: new(template(parts...)), ClientRequestToken: token})
		if err == nil {
			s.id = aws.ToString(out.StackId)
		}
		return err
	})
	s.ends(ctx, types.StackStatusCreateComplete)
}

// update starts an update with no change set, as update-stack, StackSets and most nested stacks do.
func (s *stack) update(ctx context.Context, parts ...string) {
	s.start(ctx, func(ctx context.Context, token *string) error {
		_, err := s.cloudFormation.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: &s.id, TemplateBody: new(template(parts...)), ClientRequestToken: token})
		return err
	})
}

// change starts an update through a change set, as SAM and CDK do.
func (s *stack) change(ctx context.Context, parts ...string) {
	var changeSet *string
	s.start(ctx, func(ctx context.Context, token *string) error {
		out, err := s.cloudFormation.CreateChangeSet(ctx, &cloudformation.CreateChangeSetInput{
			StackName: &s.id, ChangeSetName: token, ClientToken: token, TemplateBody: new(template(parts...)),
		})
		if err == nil {
			changeSet = out.Id
		}
		return err
	})
	s.do(func() error {
		return s.until(ctx, "the change set", 10*time.Minute, func(ctx context.Context) (bool, error) {
			out, err := s.cloudFormation.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: changeSet})
			if err != nil {
				return false, awscall.Explain(err, s.name)
			}
			if out.Status == types.ChangeSetStatusFailed {
				return false, fmt.Errorf("the change set failed: %s", aws.ToString(out.StatusReason))
			}
			return out.ExecutionStatus == types.ExecutionStatusAvailable, nil
		})
	})
	s.start(ctx, func(ctx context.Context, token *string) error {
		_, err := s.cloudFormation.ExecuteChangeSet(ctx, &cloudformation.ExecuteChangeSetInput{ChangeSetName: changeSet, ClientRequestToken: token})
		return err
	})
}

// delete starts a deletion that skips the resources in retain.
func (s *stack) delete(ctx context.Context, retain ...string) {
	s.start(ctx, func(ctx context.Context, token *string) error {
		_, err := s.cloudFormation.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.id, RetainResources: retain, ClientRequestToken: token})
		return err
	})
}

// failGate makes the gate fail to create, and so the update roll back.
func (s *stack) failGate(ctx context.Context) error {
	_, err := s.cloudFormation.SignalResource(ctx, &cloudformation.SignalResourceInput{
		StackName: &s.name, LogicalResourceId: new(gateID), UniqueId: new("selftest"), Status: types.ResourceSignalStatusFailure,
	})
	return awscall.Explain(err, s.name)
}

// described is for a stack that has been created. After an error it returns the zero Stack.
func (s *stack) described(ctx context.Context) (stack types.Stack) {
	s.do(func() error {
		found, err := s.describeStack(ctx, s.id)
		if found == nil && err == nil {
			return fmt.Errorf("stack %s has vanished", s.name)
		} else if err == nil {
			stack = *found
		}
		return err
	})
	return stack
}

// entry returns what the stack lists for a resource, or the zero value.
func (s *stack) entry(ctx context.Context, logicalID string) (detail types.StackResourceDetail) {
	s.do(func() error {
		out, err := s.cloudFormation.DescribeStackResource(ctx, &cloudformation.DescribeStackResourceInput{StackName: &s.id, LogicalResourceId: &logicalID})
		if awscall.Code(err) == "ValidationError" {
			return nil // it is not listed yet
		} else if err == nil && out.StackResourceDetail != nil {
			detail = *out.StackResourceDetail
		}
		return awscall.Explain(err, s.name)
	})
	return detail
}
