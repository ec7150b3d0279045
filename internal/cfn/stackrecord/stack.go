// Package stackrecord reads CloudFormation's records about a stack. Unlike a
// request, which anyone who may invoke a function can write, they can be trusted.
package stackrecord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
)

// ErrNoStack means that CloudFormation knows no such stack.
var ErrNoStack = errors.New("no such stack")

type api interface {
	cloudformation.DescribeStacksAPIClient
	cloudformation.DescribeStackEventsAPIClient
	cloudformation.ListStackResourcesAPIClient
	cloudformation.DescribeChangeSetAPIClient
	GetTemplate(context.Context, *cloudformation.GetTemplateInput, ...func(*cloudformation.Options)) (*cloudformation.GetTemplateOutput, error)
}

// Reader reads stacks' records.
type Reader struct{ api api }

// NewReader returns a Reader that calls CloudFormation.
func NewReader(cfg aws.Config) *Reader {
	return &Reader{api: cloudformation.NewFromConfig(cfg)}
}

// Stack is a stack as it stood when it was read.
type Stack struct {
	ID     ID
	Status types.StackStatus
	// Parameters lacks those that NoEcho masks.
	Parameters map[string]string
	// ChangeSetID is empty unless the last update ran a change set.
	ChangeSetID string
	// Forced is set by a FORCE_DELETE_STACK deletion.
	Forced bool
	// RetainExceptOnCreate makes a rollback delete what it created, whatever its policy.
	RetainExceptOnCreate bool
	History              *History
}

// RollingBack reports whether a failed create, update or import is being undone.
func (s *Stack) RollingBack() bool {
	return strings.Contains(string(s.Status), "ROLLBACK") && strings.HasSuffix(string(s.Status), "IN_PROGRESS")
}

// Stack reads a stack and its newest events, in one round trip.
func (r *Reader) Stack(ctx context.Context, id ID) (*Stack, error) {
	history := r.History(id)
	var described *cloudformation.DescribeStacksOutput
	err := parallel.Do(ctx, history.loadPage, func(ctx context.Context) (err error) {
		described, err = r.api.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &id.ARN})
		return explain(err, id)
	})
	if err != nil {
		return nil, err
	}
	if len(described.Stacks) == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoStack, id.ARN)
	}

	found := described.Stacks[0]
	stack := &Stack{
		ID:                   id,
		Status:               found.StackStatus,
		Parameters:           map[string]string{},
		ChangeSetID:          aws.ToString(found.ChangeSetId),
		Forced:               found.DeletionMode == types.DeletionModeForceDeleteStack,
		RetainExceptOnCreate: aws.ToBool(found.RetainExceptOnCreate),
		History:              history,
	}
	for _, p := range found.Parameters {
		given := aws.ToString(p.ParameterValue)
		value := cmp.Or(aws.ToString(p.ResolvedValue), given)
		if !masked(given) && !masked(value) {
			stack.Parameters[aws.ToString(p.ParameterKey)] = value
		}
	}
	return stack, nil
}

func masked(value string) bool { return strings.HasPrefix(value, "****") }

// Resource is one entry of a stack's resource list.
type Resource struct {
	LogicalID  string
	PhysicalID string
	Type       string
	Status     types.ResourceStatus
}

// Resources lists the stack's resources.
func (r *Reader) Resources(ctx context.Context, id ID) ([]Resource, error) {
	var resources []Resource
	pages := cloudformation.NewListStackResourcesPaginator(r.api, &cloudformation.ListStackResourcesInput{StackName: &id.ARN})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, id)
		}
		for _, s := range page.StackResourceSummaries {
			resources = append(resources, Resource{
				LogicalID:  aws.ToString(s.LogicalResourceId),
				PhysicalID: aws.ToString(s.PhysicalResourceId),
				Type:       aws.ToString(s.ResourceType),
				Status:     s.ResourceStatus,
			})
		}
	}
	return resources, nil
}

// Template returns the processed template: the new one while the stack rolls
// forward, the old one while an update rolls back, and the failed one while a
// create rolls back.
func (r *Reader) Template(ctx context.Context, id ID) (string, error) {
	out, err := r.api.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &id.ARN, TemplateStage: types.TemplateStageProcessed})
	if err != nil {
		return "", explain(err, id)
	}
	return aws.ToString(out.TemplateBody), nil
}

// explain goes by the wording for a missing stack, which has no code of its own.
func explain(err error, id ID) error {
	if awscall.Code(err) == "ValidationError" && strings.Contains(err.Error(), "does not exist") {
		return fmt.Errorf("%w: %s", ErrNoStack, id.ARN)
	}
	return awscall.Explain(err, id.ARN)
}
