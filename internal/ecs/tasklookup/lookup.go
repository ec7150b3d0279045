// Package tasklookup derives a registered task definition's access, asking AWS
// for what the definition does not say. It reads metadata, never a value.
package tasklookup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/efs"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/ecs/taskaccess"
)

// inFlight bounds the concurrent calls.
const inFlight = 16

// Client looks things up in one account. Its interfaces hold no call that
// could return a secret's value.
type Client struct {
	ecs interface {
		DescribeTaskDefinition(context.Context, *ecs.DescribeTaskDefinitionInput, ...func(*ecs.Options)) (*ecs.DescribeTaskDefinitionOutput, error)
	}
	secrets interface {
		DescribeSecret(context.Context, *secretsmanager.DescribeSecretInput, ...func(*secretsmanager.Options)) (*secretsmanager.DescribeSecretOutput, error)
	}
	kms interface {
		DescribeKey(context.Context, *kms.DescribeKeyInput, ...func(*kms.Options)) (*kms.DescribeKeyOutput, error)
	}
	ssm ssm.DescribeParametersAPIClient
	efs efs.DescribeAccessPointsAPIClient
}

// New returns a Client for the task definitions in cfg's region.
func New(cfg aws.Config) *Client {
	return &Client{
		ecs:     ecs.NewFromConfig(cfg),
		secrets: secretsmanager.NewFromConfig(cfg),
		kms:     kms.NewFromConfig(cfg),
		ssm:     ssm.NewFromConfig(cfg),
		efs:     efs.NewFromConfig(cfg),
	}
}

// Derive returns the access that a task definition needs. The definition's
// own ARN sets the partition, region and account of options.
func (c *Client) Derive(ctx context.Context, taskDefinition string, options taskaccess.Options) (taskaccess.Access, error) {
	def, err := c.definition(ctx, taskDefinition)
	if err != nil {
		return taskaccess.Access{}, err
	}
	home, err := arn.Parse(def.TaskDefinitionArn)
	if err != nil {
		return taskaccess.Access{}, fmt.Errorf("ECS described %s without its ARN: %w", taskDefinition, err)
	}
	options.Partition, options.Region, options.Account = home.Partition, home.Region, home.AccountID

	// The first pass only shows what is worth looking up.
	s := &survey{Client: c, home: home, facts: taskaccess.Facts{}}
	if err := s.run(ctx, taskaccess.Derive(def, options, nil).Refs); err != nil {
		return taskaccess.Access{}, err
	}
	return taskaccess.Derive(def, options, s.facts), nil
}

// Roles returns the names of the roles that a task definition names.
func (c *Client) Roles(ctx context.Context, taskDefinition string) ([]string, error) {
	def, err := c.definition(ctx, taskDefinition)
	var names []string
	for _, role := range []string{def.ExecutionRoleArn, def.TaskRoleArn} {
		if role != "" {
			names = append(names, taskaccess.Policy{Role: role}.RoleName())
		}
	}
	return names, err
}

func (c *Client) definition(ctx context.Context, name string) (taskaccess.Definition, error) {
	var def taskaccess.Definition
	out, err := c.ecs.DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &name})
	if err != nil {
		return def, awscall.Explain(err, name)
	}
	// Definition is a subset of the SDK's type, under the same names.
	text, err := json.Marshal(out.TaskDefinition)
	if err == nil {
		err = json.Unmarshal(text, &def)
	}
	return def, err
}

// survey gathers the facts for one task definition.
type survey struct {
	*Client
	home arn.ARN

	mu    sync.Mutex
	facts taskaccess.Facts
}

func (s *survey) run(ctx context.Context, refs []taskaccess.Ref) error {
	calls := parallel.NewGroup(ctx, inFlight)
	parameters := map[string][]taskaccess.Ref{}
	for _, ref := range refs {
		switch ref.Kind {
		case taskaccess.KindParameter:
			parameters[ref.Region] = append(parameters[ref.Region], ref)
		case taskaccess.KindSecret:
			calls.Go(func(ctx context.Context) error { return s.secret(ctx, ref) })
		case taskaccess.KindAccessPoint:
			calls.Go(func(ctx context.Context) error { return s.accessPoint(ctx, ref) })
		}
	}
	for region, refs := range parameters {
		for batch := range slices.Chunk(refs, parametersPerCall) {
			calls.Go(func(ctx context.Context) error { return s.parameters(ctx, region, batch) })
		}
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	return s.resolveKeys(ctx)
}

func (s *survey) note(ref taskaccess.Ref, fact taskaccess.Fact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts[ref] = fact
}

func (s *survey) arn(service, region, resource string) string {
	return arn.ARN{Partition: s.home.Partition, Service: service, Region: region, AccountID: s.home.AccountID, Resource: resource}.String()
}
