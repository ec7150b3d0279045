package stackrecord

import (
	"context"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Event is a change of status, of a resource or of the stack itself.
type Event struct {
	Resource
	Time time.Time
	// StackStatus is set only on the stack's own events.
	StackStatus types.StackStatus
}

// Completed reports whether the event ends an operation that succeeded.
func (e Event) Completed() bool {
	return e.StackStatus == types.StackStatusCreateComplete ||
		e.StackStatus == types.StackStatusUpdateComplete ||
		e.StackStatus == types.StackStatusImportComplete
}

// Stable reports whether the event ends an operation that succeeded or was undone.
func (e Event) Stable() bool {
	return e.Completed() ||
		e.StackStatus == types.StackStatusRollbackComplete ||
		e.StackStatus == types.StackStatusUpdateRollbackComplete ||
		e.StackStatus == types.StackStatusImportRollbackComplete
}

// History is a stack's events. Pages are loaded on demand and kept, since an
// old stack has thousands. It is not safe for concurrent use.
type History struct {
	id     ID
	pages  *cloudformation.DescribeStackEventsPaginator
	events []Event
}

// History returns the stack's events, with nothing loaded yet.
func (r *Reader) History(id ID) *History {
	return &History{
		id:    id,
		pages: cloudformation.NewDescribeStackEventsPaginator(r.api, &cloudformation.DescribeStackEventsInput{StackName: &id.ARN}),
	}
}

// All yields the events, newest first. An error is the last thing it yields.
func (h *History) All(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for i := 0; ; i++ {
			for i == len(h.events) {
				if !h.pages.HasMorePages() {
					return
				}
				if err := h.loadPage(ctx); err != nil {
					yield(Event{}, err)
					return
				}
			}
			if !yield(h.events[i], nil) {
				return
			}
		}
	}
}

// Recent yields a resource's events since the stack was last stable, as All does.
func (h *History) Recent(ctx context.Context, logicalID string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range h.All(ctx) {
			wanted := err != nil || event.StackStatus == "" && event.LogicalID == logicalID
			if event.Stable() || wanted && !yield(event, err) {
				return
			}
		}
	}
}

func (h *History) loadPage(ctx context.Context) error {
	page, err := h.pages.NextPage(ctx)
	if err != nil {
		return explain(err, h.id)
	}
	for _, e := range page.StackEvents {
		if e.ResourceStatus == "" {
			continue // a hook's report
		}
		event := Event{
			Time: aws.ToTime(e.Timestamp),
			Resource: Resource{
				LogicalID:  aws.ToString(e.LogicalResourceId),
				PhysicalID: aws.ToString(e.PhysicalResourceId),
				Type:       aws.ToString(e.ResourceType),
				Status:     e.ResourceStatus,
			},
		}
		// A nested stack has this type too, and a resource may share the stack's name.
		if event.Type == "AWS::CloudFormation::Stack" && event.PhysicalID == h.id.ARN {
			event.StackStatus = types.StackStatus(e.ResourceStatus)
		}
		h.events = append(h.events, event)
	}
	return nil
}
