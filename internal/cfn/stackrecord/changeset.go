package stackrecord

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Removal is a resource that a change set takes out of its stack.
type Removal struct {
	LogicalID  string
	PhysicalID string
	Type       string
	Policy     types.PolicyAction
}

// Removals lists what the running change set removes. It lists nothing if the
// stack's change set belongs to an update that ended by lastStable.
func (r *Reader) Removals(ctx context.Context, stack *Stack, lastStable time.Time) ([]Removal, error) {
	if stack.ChangeSetID == "" {
		return nil, nil
	}
	var removals []Removal
	pages := cloudformation.NewDescribeChangeSetPaginator(r.api, &cloudformation.DescribeChangeSetInput{
		ChangeSetName: &stack.ChangeSetID,
		StackName:     &stack.ID.ARN,
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if _, gone := errors.AsType[*types.ChangeSetNotFoundException](err); gone {
			return nil, nil
		}
		if err != nil {
			return nil, explain(err, stack.ID)
		}
		// Whether a change set reads as complete during its own cleanup is not documented.
		running := page.ExecutionStatus == types.ExecutionStatusExecuteInProgress ||
			page.ExecutionStatus == types.ExecutionStatusExecuteComplete && aws.ToTime(page.CreationTime).After(lastStable)
		if !running {
			return nil, nil
		}
		for _, change := range page.Changes {
			if c := change.ResourceChange; c != nil && c.Action == types.ChangeActionRemove {
				removals = append(removals, Removal{
					LogicalID:  aws.ToString(c.LogicalResourceId),
					PhysicalID: aws.ToString(c.PhysicalResourceId),
					Type:       aws.ToString(c.ResourceType),
					Policy:     c.PolicyAction,
				})
			}
		}
	}
	return removals, nil
}
