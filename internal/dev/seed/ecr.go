package seed

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/examples"
	"stackhand/internal/dev/sandbox"
)

// ECR seeds for events/ecr-auto-delete: stack "blog" has just created its
// repository, and stack "gallery" is cleaning up after renaming "photos",
// which holds 250 images, to "pictures".
func ECR(_ context.Context, cloud *sandbox.Cloud) error {
	repository := func(name, status string) sandbox.Event {
		return sandbox.Event{LogicalID: "Repository", Type: "AWS::ECR::Repository", PhysicalID: name, Status: status}
	}
	show := func(stack string, status types.StackStatus, current sandbox.Event, events ...sandbox.Event) {
		cloud.EditRecords(stack, func(r *sandbox.Records) {
			r.Status, r.Template = status, examples.Template("ecr-auto-delete.yaml")
			r.Parameters = []sandbox.Parameter{{Key: "RepositoryName", Value: current.PhysicalID}, {Key: "Stage", Value: "dev"}}
			r.Resources, r.Events = []sandbox.Event{current}, events
		})
	}

	show("blog", types.StackStatusCreateInProgress, repository("blog", "CREATE_COMPLETE"),
		sandbox.StackEvent("blog", types.StackStatusCreateInProgress),
		repository("blog", "CREATE_COMPLETE"),
	)
	show("gallery", types.StackStatusUpdateCompleteCleanupInProgress, repository("pictures", "UPDATE_COMPLETE"),
		sandbox.StackEvent("gallery", types.StackStatusCreateInProgress),
		repository("photos", "CREATE_COMPLETE"),
		sandbox.StackEvent("gallery", types.StackStatusCreateComplete),
		sandbox.StackEvent("gallery", types.StackStatusUpdateInProgress),
		repository("pictures", "UPDATE_COMPLETE"),
		sandbox.StackEvent("gallery", types.StackStatusUpdateCompleteCleanupInProgress),
	)
	err := errors.Join(cloud.CreateRepository("blog", nil), cloud.CreateRepository("photos", nil), cloud.CreateRepository("pictures", nil))
	cloud.PushPlain("photos", 100)
	cloud.PushBuildx("photos", 50)
	cloud.PushPlain("pictures", 3)
	return err
}
