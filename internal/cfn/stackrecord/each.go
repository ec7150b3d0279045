package stackrecord

import (
	"context"
	"iter"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
)

// EachResource yields the stack's resources, with a call for each hundred that
// the caller reaches. An error is the last thing it yields.
func (r *Reader) EachResource(ctx context.Context, id ID) iter.Seq2[Resource, error] {
	return func(yield func(Resource, error) bool) {
		pages := cloudformation.NewListStackResourcesPaginator(r.api, &cloudformation.ListStackResourcesInput{StackName: &id.ARN})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(Resource{}, explain(err, id))
				return
			}
			for _, s := range page.StackResourceSummaries {
				if !yield(newResource(s.LogicalResourceId, s.PhysicalResourceId, s.ResourceType, s.ResourceStatus, s.ResourceStatusReason, s.LastUpdatedTimestamp), nil) {
					return
				}
			}
		}
	}
}
