package stackrecord

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
)

// Find returns the id of the living stack with a name, or ErrNoStack.
func (r *Reader) Find(ctx context.Context, name string) (ID, error) {
	described, err := r.api.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if err != nil {
		return ID{}, explain(err, ID{ARN: name})
	}
	if len(described.Stacks) == 0 {
		return ID{}, fmt.Errorf("%w: %s", ErrNoStack, name)
	}
	return ParseID(aws.ToString(described.Stacks[0].StackId))
}
