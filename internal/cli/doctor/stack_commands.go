package doctor

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/fate"
	"stackhand/internal/resource/ecrautodelete"
)

// retry returns the command that sets a stuck stack going again.
func (x *stackExam) retry() string {
	command := "describe-stack-events" // a failed import has no such command
	switch x.status {
	case types.StackStatusDeleteFailed, types.StackStatusRollbackFailed, types.StackStatusRollbackComplete:
		command = "delete-stack"
	case types.StackStatusUpdateRollbackFailed:
		command = "continue-update-rollback"
	case types.StackStatusCreateFailed, types.StackStatusUpdateFailed:
		command = "rollback-stack"
	}
	return x.aws("cloudformation", command, "--stack-name", x.root)
}

// skipping returns the lines that free the stack and leave a failed resource as
// it is, after their introduction. It returns none if CloudFormation has no way to.
func (x *stackExam) skipping(introduction string, event stackrecord.Event) []string {
	switch x.status {
	case types.StackStatusUpdateRollbackFailed:
		name := event.LogicalID
		if x.id.Name != x.root {
			name = x.id.Name + "." + name
		}
		return []string{introduction, x.aws("cloudformation", "continue-update-rollback", "--stack-name", x.root, "--resources-to-skip", name)}
	case types.StackStatusDeleteFailed, types.StackStatusRollbackFailed:
	default:
		return nil
	}

	lines := []string{introduction}
	if x.status == types.StackStatusRollbackFailed {
		lines = []string{strings.TrimSuffix(introduction, ":") + ". The first two commands are meant to fail, since only a stack in DELETE_FAILED can retain a resource:",
			x.aws("cloudformation", "delete-stack", "--stack-name", x.id.Name), x.aws("cloudformation", "wait", "stack-delete-complete", "--stack-name", x.id.Name)}
	}
	// Keeping one repository's images must not cost another's, so whatever else holds or deletes images stays too.
	retain := []string{"cloudformation", "delete-stack", "--stack-name", x.id.Name, "--retain-resources"}
	for _, other := range x.last {
		if x.blocking(other) && (other.LogicalID == event.LogicalID || other.Type == fate.RepositoryType || other.Type == ecrautodelete.Type) {
			retain = append(retain, other.LogicalID)
		}
	}
	if lines = append(lines, x.aws(retain...)); x.id.Name != x.root {
		lines = append(lines, x.aws("cloudformation", "wait", "stack-delete-complete", "--stack-name", x.id.Name), x.retry())
	}
	return lines
}

// deletingStackWithout returns the ways past an auto-delete resource that has failed in a stack's deletion.
func (x *stackExam) deletingStackWithout(event stackrecord.Event, repository string) []string {
	fix := x.skipping("To keep the images, skip this resource. Unless the repository has EmptyOnDelete, "+
		"the deletion then stops at it, and doctor says how to retain that:", event)
	if x.lists(repository) {
		fix = append(fix, "To delete the images for good, run this first:", x.deleting(repository))
	}
	return fix
}

func (x *stackExam) deleting(repository string) string {
	return x.aws("ecr", "delete-repository", "--repository-name", repository, "--force")
}
