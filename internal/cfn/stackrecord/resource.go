package stackrecord

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Resource is what a stack's resource list, or an event, shows of one resource.
type Resource struct {
	LogicalID  string
	PhysicalID string
	Type       string
	Status     types.ResourceStatus
	Reason     string
	// Time is when it entered the status.
	Time time.Time
}

func newResource(logicalID, physicalID, resourceType *string, status types.ResourceStatus, reason *string, at *time.Time) Resource {
	return Resource{
		LogicalID: aws.ToString(logicalID), PhysicalID: aws.ToString(physicalID), Type: aws.ToString(resourceType),
		Status: status, Reason: aws.ToString(reason), Time: aws.ToTime(at),
	}
}

// Resource returns one entry of the stack's list in one call, or the zero
// Resource if there is none. A replaced resource is listed under its new id only.
func (r *Reader) Resource(ctx context.Context, id ID, logicalID string) (Resource, error) {
	out, err := r.api.DescribeStackResource(ctx, &cloudformation.DescribeStackResourceInput{StackName: &id.ARN, LogicalResourceId: &logicalID})
	// A missing resource is worded like a missing stack.
	if err = explain(err, id); errors.Is(err, ErrNoStack) || err == nil && out.StackResourceDetail == nil {
		return Resource{}, nil
	}
	if err != nil {
		return Resource{}, err
	}
	d := out.StackResourceDetail
	return newResource(d.LogicalResourceId, d.PhysicalResourceId, d.ResourceType, d.ResourceStatus, d.ResourceStatusReason, d.LastUpdatedTimestamp), nil
}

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

// Resources lists all of the stack's resources.
func (r *Reader) Resources(ctx context.Context, id ID) ([]Resource, error) {
	var resources []Resource
	for resource, err := range r.EachResource(ctx, id) {
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}
