package story

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"stackhand/internal/base/wait"
)

// repairLimit allows for both of Lambda's retries.
const repairLimit = 5 * time.Minute

func repair(ctx context.Context, c *chapter) {
	c.begin("Pull access shares a policy with its owner, and comes back when CloudFormation wipes it")
	registry, guest := c.newStack(ctx, "registry"), c.newStack(ctx, "guest")
	shared := c.newRepository(ctx, "shared")

	c.step("One stack owns a repository and a statement in its policy. Another grants pull access to this account")
	registry.create(ctx, c.sharedRepository(shared, "OwnerFirst", guest.name))
	guest.create(ctx, c.pullAccess(shared, strconv.Quote(c.Account)))
	c.expectPolicy(ctx, shared, "OwnerFirst", 1)

	c.step("The owner changes its statement, which makes CloudFormation overwrite the whole policy. Repair puts the grant back")
	registry.update(ctx, c.sharedRepository(shared, "OwnerSecond", guest.name), gate("Repository"))
	registry.reachesGate(ctx)
	c.awaitRepair(ctx, shared, "update")
	c.expectPolicy(ctx, shared, "OwnerSecond", 1)

	c.step("That update fails, and its rollback overwrites the policy again")
	registry.rollsBack(ctx)
	c.awaitRepair(ctx, shared, "rollback")
	c.expectPolicy(ctx, shared, "OwnerFirst", 1)

	c.step("Delete the stack that has the grant, and then the owner's")
	guest.delete(ctx)
	guest.ends(ctx, types.StackStatusDeleteComplete)
	c.expectPolicy(ctx, shared, "OwnerFirst", 0)
	registry.delete(ctx)
	registry.ends(ctx, types.StackStatusDeleteComplete)
}

// grantSid starts the Sid of each statement of Custom::ECRPullAccess.
const grantSid = "StackhandPull"

func (c *chapter) policy(ctx context.Context, repository string) (text string) {
	c.do(func() error {
		out, err := c.ecr.GetRepositoryPolicy(ctx, &ecr.GetRepositoryPolicyInput{RepositoryName: &repository})
		if err == nil {
			text = aws.ToString(out.PolicyText)
		}
		return unless("RepositoryPolicyNotFoundException", err, repository)
	})
	return text
}

func (c *chapter) expectPolicy(ctx context.Context, repository, ownersSid string, grants int) {
	const format = "has statements: %d of the owner's, %d of ours"
	policy := c.policy(ctx, repository)
	c.check("the policy", fmt.Sprintf(format, strings.Count(policy, ownersSid), strings.Count(policy, grantSid)), fmt.Sprintf(format, 1, grants))
}

func (c *chapter) awaitRepair(ctx context.Context, repository, after string) {
	c.do(func() error {
		err := c.until(ctx, "repair", repairLimit, func(ctx context.Context) (bool, error) {
			policy := c.policy(ctx, repository)
			return strings.Contains(policy, grantSid), c.err
		})
		if err != nil && !errors.Is(err, wait.ErrGaveUp) {
			return err
		}
		c.observe(repairEvent, err == nil, "the grant was not back %s after the %s: see the repair function's log", repairLimit, after)
		return nil
	})
}
