package story

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/ecr/fate"
)

func renames(ctx context.Context, c *chapter) {
	c.begin("A repository is emptied when, and only when, its stack deletes it")
	shop := c.newStack(ctx, "shop")
	web, storefront, market := c.newRepository(ctx, "web"), c.newRepository(ctx, longestRepository), c.newRepository(ctx, "market")
	mall, bazaar := c.newRepository(ctx, "mall"), c.newRepository(ctx, "bazaar")
	named := func(name, policy string) string { return c.emptiedRepository("Images", name, policy) }

	c.step("Create a stack with a repository. Push 12 images, an index among them, and archive one")
	shop.create(ctx, named(web, "Delete"))
	shop.observeCreationTime(ctx, "Images", web)
	c.push(ctx, web, 12)
	c.expect(ctx, web, holds(12))
	c.archive(ctx, web)

	c.step("Rename web to storefront, and push 5 images there")
	shop.change(ctx, named(storefront, "Delete"))
	shop.during(shop.templateNames(templateForward, storefront), types.StackStatusUpdateCompleteCleanupInProgress)
	shop.ends(ctx, types.StackStatusUpdateComplete)
	shop.observeRename(web, storefront)
	c.push(ctx, storefront, 5)
	c.expect(ctx, web, gone)
	c.expect(ctx, storefront, holds(5))

	c.step("Rename storefront to market. 3 images reach market, then the update fails and rolls back")
	shop.update(ctx, named(market, "Delete"), gate("ImagesAutoDelete"))
	shop.reachesGate(ctx)
	shop.during(shop.templateNames(templateForward, market), types.StackStatusUpdateInProgress)
	shop.runProbe(ctx)
	c.push(ctx, market, 3)
	shop.during(shop.templateNames(templateRollback, storefront), types.StackStatusUpdateRollbackInProgress, types.StackStatusUpdateRollbackCompleteCleanupInProgress)
	shop.rollsBack(ctx)
	if listed := aws.ToString(shop.entry(ctx, "Images").PhysicalResourceId); c.err == nil {
		c.observe(replacementID, listed == storefront, "after the rollback, the stack lists %q", listed)
	}
	c.expect(ctx, market, gone)
	c.expect(ctx, storefront, holds(5))

	c.step("Rename storefront to mall, and in the same update set the policies to Retain")
	shop.update(ctx, named(mall, "Retain"))
	shop.ends(ctx, types.StackStatusUpdateComplete)
	shop.observeReplaced(storefront, "DELETE_SKIPPED")
	c.expect(ctx, storefront, holds(5))

	c.step("Push 4 images to mall. Rename it to bazaar, and in the same update set the policies back to Delete")
	c.push(ctx, mall, 4)
	shop.update(ctx, named(bazaar, "Delete"))
	shop.ends(ctx, types.StackStatusUpdateComplete)
	shop.observeReplaced(mall, "DELETE_IN_PROGRESS")
	c.expect(ctx, mall, gone)

	c.step("Push 3 images to bazaar, and delete the stack")
	c.push(ctx, bazaar, 3)
	shop.delete(ctx)
	shop.ends(ctx, types.StackStatusDeleteComplete)
	c.expect(ctx, bazaar, gone)
}

func removals(ctx context.Context, c *chapter) {
	c.begin("A repository that leaves its template goes, unless it is retained")
	tools := c.newStack(ctx, "tools")
	cache, scratch, releases := c.newRepository(ctx, "cache"), c.newRepository(ctx, "scratch"), c.newRepository(ctx, "releases")
	parts := []string{c.emptiedRepository("Cache", cache, "Delete"), c.emptiedRepository("Scratch", scratch, "Delete"), c.emptiedRepository("Releases", releases, "Retain")}

	c.step("Create a stack with three repositories, and push 3 images to each. Only releases is retained")
	tools.create(ctx, parts...)
	for _, name := range []string{cache, scratch, releases} {
		c.push(ctx, name, 3)
	}

	c.step("Remove cache through a change set, which shows that it will be deleted")
	tools.change(ctx, parts[1:]...)
	tools.during(tools.changeSetDeletes(cache), types.StackStatusUpdateCompleteCleanupInProgress)
	tools.ends(ctx, types.StackStatusUpdateComplete)
	c.expect(ctx, cache, gone)

	c.step("Remove scratch with no change set. Nothing shows its policy, so it is emptied only once CloudFormation has tried to delete it")
	tools.update(ctx, parts[2:]...)
	tools.ends(ctx, types.StackStatusUpdateComplete)
	tools.observeNotEmpty("Scratch")
	tools.observeRetries("Scratch")
	c.expect(ctx, scratch, gone)

	c.step("Delete the stack")
	tools.delete(ctx)
	tools.ends(ctx, types.StackStatusDeleteComplete)
	c.expect(ctx, releases, holds(3))
}

func retriedDeletion(ctx context.Context, c *chapter) {
	c.begin("A repository that a retried deletion retains keeps its images")
	vault := c.newStack(ctx, "vault")
	backups, stuck := c.newRepository(ctx, "backups"), c.newRepository(ctx, "stuck")

	c.step("Create a stack with two repositories, and push 3 images to each. Nothing empties stuck, so deleting the stack fails")
	vault.create(ctx, c.emptiedRepository("Backups", backups, "Delete"), blocker(stuck, "BackupsAutoDelete"))
	c.push(ctx, backups, 3)
	c.push(ctx, stuck, 3)
	vault.delete(ctx)
	vault.ends(ctx, types.StackStatusDeleteFailed)
	vault.observeNotEmpty("Blocker")

	c.step("Delete it again, with --retain-resources for both")
	vault.delete(ctx, "Backups", "Blocker")
	if awscall.Code(c.err) == "ValidationError" {
		say(c.out, "   CloudFormation will not retain a resource that it has yet to try, so there is nothing to check: %v", c.err)
		c.err = nil
		return
	}
	vault.ends(ctx, types.StackStatusDeleteComplete)
	c.expect(ctx, backups, holds(3))
}

// templateNames looks for a repository's name in the template that CloudFormation shows.
func (s *stack) templateNames(a Assumption, repository string) probe {
	return probe{a, func(ctx context.Context) (bool, string, error) {
		out, err := s.cloudFormation.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &s.id, TemplateStage: types.TemplateStageProcessed})
		return err == nil && strings.Contains(aws.ToString(out.TemplateBody), repository), "the template does not name " + repository, err
	}}
}

// changeSetDeletes finds the stack's change set as the provider does, and looks for a repository's removal in it.
func (s *stack) changeSetDeletes(repository string) probe {
	return probe{changeSetCleanup, func(ctx context.Context) (bool, string, error) {
		id := s.described(ctx).ChangeSetId
		if aws.ToString(id) == "" {
			return false, "the stack shows no change set", nil
		}
		out, err := s.cloudFormation.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: id, StackName: &s.id})
		if awscall.Code(err) == "ChangeSetNotFound" {
			return false, "the change set is not found", nil
		}
		return err == nil && slices.ContainsFunc(out.Changes, func(change types.Change) bool {
			r := change.ResourceChange
			return r != nil && aws.ToString(r.PhysicalResourceId) == repository && r.Action == types.ChangeActionRemove && r.PolicyAction == types.PolicyActionDelete
		}), fmt.Sprintf("the change set does not show that %s is deleted", repository), err
	}}
}

func (s *stack) observeRename(oldName, newName string) {
	if e := s.find("Images", "UPDATE_IN_PROGRESS", ""); e != nil {
		s.observe(replacementID, e.physicalID == oldName, "the rename of %s began as %s", oldName, e.physicalID)
	}
	if e := s.find("Images", "UPDATE_COMPLETE", ""); e != nil {
		s.observe(replacementID, e.physicalID == newName, "the rename to %s completed as %s", newName, e.physicalID)
	}
	if e := s.find("ImagesAutoDelete", "UPDATE_IN_PROGRESS", ""); e != nil {
		s.observe(eventProperties, e.properties == "" || strings.Contains(e.properties, newName), "the event of the rename to %s has %s", newName, e.properties)
	}
}

// observeReplaced looks at how the cleanup began with a replaced repository.
func (s *stack) observeReplaced(oldName, want string) {
	for _, status := range []string{"DELETE_SKIPPED", "DELETE_IN_PROGRESS"} {
		if s.find("Images", status, oldName) != nil {
			s.observe(replacePolicy, status == want, "%s got %s, where the new template calls for %s", oldName, status, want)
		}
	}
}

func (s *stack) observeNotEmpty(logicalID string) {
	if e := s.find(logicalID, "DELETE_FAILED", ""); e != nil {
		s.observe(notEmptyReason, fate.HoldsImages(e.reason), "the reason is %q", e.reason)
	}
}

func (s *stack) observeRetries(logicalID string) {
	failed := slices.IndexFunc(s.events, func(e event) bool { return e.logicalID == logicalID && e.status == "DELETE_FAILED" })
	if failed >= 0 && s.status == types.StackStatusUpdateComplete {
		again := slices.ContainsFunc(s.events[failed+1:], func(e event) bool { return e.logicalID == logicalID })
		s.observe(cleanupRetries, again, "%s was tried only once", logicalID)
	}
}
