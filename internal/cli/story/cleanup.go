package story

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"stackhand/internal/base/awscall"
)

const (
	// cleanupPatience is how long one call of the cleanup outwaits throttling or an outage.
	cleanupPatience = 2 * time.Minute
	// deletionLag is how long a stack may show its old status after a call to delete it.
	deletionLag = 30 * time.Second
)

// cleanUp deletes whatever the chapter took a name for, and notes what it cannot.
func (c *chapter) cleanUp(ctx context.Context) {
	if c.err != nil || slices.ContainsFunc(c.outcomes, func(o Outcome) bool { return !o.Right }) {
		say(c.out, "\nCleaning up. If this is cut short, delete the stacks %s-* and the repositories %s*.", c.Name, c.repositoryName(""))
	}
	note := func(err error, kind, name, command string) {
		if err != nil {
			c.left = append(c.left, Leftover{Kind: kind, Name: name, Why: err.Error(), Fix: fmt.Sprintf("aws %s %s --region %s", command, name, c.Region)})
		}
	}
	for _, s := range slices.Backward(c.stacks) {
		note(s.remove(ctx), "stack", s.name, "cloudformation delete-stack --stack-name")
	}
	for _, name := range c.repositories {
		note(patiently(ctx, func(ctx context.Context) error { return c.removeRepository(ctx, name) }), "repository", name, "ecr delete-repository --force --repository-name")
	}
	if c.service != "" {
		note(patiently(ctx, c.serviceIsGone), "container service", c.service, "lightsail delete-container-service --service-name")
	}
}

func patiently(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(awscall.Patiently(ctx, cleanupPatience), cleanupPatience)
	defer cancel()
	return call(ctx)
}

// remove deletes the stack from any status. If that fails it forces the
// deletion, which leaves full repositories for removeRepository.
func (s *stack) remove(ctx context.Context) error {
	var (
		status cfntypes.StackStatus
		asked  time.Time
		forced bool
	)
	look := func(ctx context.Context) error {
		found, err := s.describeStack(ctx, s.name)
		if found == nil {
			status = cfntypes.StackStatusDeleteComplete
			return err
		}
		if found.StackStatus != status {
			status, asked = found.StackStatus, time.Time{}
			say(s.out, "   stack %s: %s", s.name, status)
		}
		switch {
		case status == cfntypes.StackStatusUpdateInProgress:
			_ = s.failGate(ctx) // most updates have none, or have yet to reach it
			return nil
		case inProgress(status), time.Since(asked) < deletionLag:
			return nil
		case status == cfntypes.StackStatusDeleteFailed && forced:
			return errors.New("even a forced deletion failed")
		}
		deletion := &cloudformation.DeleteStackInput{StackName: found.StackId}
		if asked, forced = time.Now(), status == cfntypes.StackStatusDeleteFailed; forced {
			deletion.DeletionMode = cfntypes.DeletionModeForceDeleteStack
		}
		_, err = s.cloudFormation.DeleteStack(ctx, deletion)
		return awscall.Explain(err, s.name)
	}
	return s.until(ctx, "its deletion", operationLimit, func(ctx context.Context) (bool, error) {
		err := patiently(ctx, look)
		return status == cfntypes.StackStatusDeleteComplete, err
	})
}

func (c *chapter) removeRepository(ctx context.Context, name string) error {
	// Looking first spares a caller who may not delete a repository that is gone anyway.
	found, err := c.describeRepository(ctx, name)
	if found == nil {
		return err
	}
	if _, err = c.ecr.DeleteRepository(ctx, &ecr.DeleteRepositoryInput{RepositoryName: &name, Force: true}); err != nil && !noRepository(err) {
		return awscall.Explain(err, name)
	}
	say(c.out, "   cleanup: deleted %s", name)
	return nil
}
