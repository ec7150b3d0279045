package ecrautodelete

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/fate"
)

// Delete empties the repository that the id names, keeps it, or leaves the decision to Watch.
func (r *resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	id, issued := parseID(req.PhysicalID)
	if !issued {
		return answer(req, "kept", "no images deleted: this resource never took charge of a repository"), nil
	}

	var (
		images                            = r.newEmptier(req, id.repository)
		ev                                = &evidence{resource: r, req: req, id: id}
		undescribed, unlisted, unreadable error
	)
	// The first page of images is only read here, which saves a round trip.
	if err := parallel.Do(ctx,
		func(ctx context.Context) error {
			ev.repo, undescribed = r.describe(ctx, req.Stack, id.repository)
			return nil
		},
		func(ctx context.Context) error { unlisted = images.prefetch(ctx); return nil },
		func(ctx context.Context) error { unreadable = ev.read(ctx); return nil },
	); err != nil {
		return customresource.Result{}, err
	}

	action, why, err := fate.Keep, "", undescribed
	if err == nil {
		action, why, err = ev.decide(ctx, unreadable)
	}
	if err == nil && action == fate.Empty {
		err = unlisted
	}
	switch {
	case missing(err):
		return answer(req, "missing", fmt.Sprintf("repository %q does not exist", id.repository)), nil
	case err != nil:
		return customresource.Result{}, fmt.Errorf("kept the images in %q, since the repository or the records cannot be read: %w", id.repository, err)
	case action == fate.Keep:
		return answer(req, "kept", fmt.Sprintf("kept the images in %q: %s", id.repository, why)), nil
	case action == fate.Defer:
		result := answer(req, "deferred", fmt.Sprintf("the images in %q will be deleted only if CloudFormation tries to delete it: %s", id.repository, why))
		result.Watch = true
		return result, nil
	}
	// If the stack has moved on, what was read may be about a later operation.
	images.authorize = req.Confirm
	if err := r.empty(ctx, req, ev.repo, images); err != nil {
		return customresource.Result{}, err
	}
	return answer(req, "emptied", fmt.Sprintf("deleted %d images from %q: %s", images.deleted.Load(), id.repository, why)), nil
}

// decide asks fate.Decide. Before it empties, it checks that the repository is
// the one that the stack had, and that no dependent will keep it.
func (ev *evidence) decide(ctx context.Context, unreadable error) (fate.Action, string, error) {
	if errors.Is(unreadable, stackrecord.ErrNoStack) {
		return ev.decideLocally(ctx)
	}
	if unreadable != nil {
		return fate.Keep, "", unreadable
	}
	facts, err := ev.facts(ctx)
	if err != nil {
		return fate.Keep, "", err
	}
	action, why := fate.Decide(facts)
	// Proving ownership may take many calls. If the id cannot help, a deferral leaves that to Watch.
	if facts.Outside || action == fate.Keep || action == fate.Defer && (ev.id.short() || ev.entry.LogicalID == "") {
		return action, why, nil
	}
	if !imported(ev.stack, ev.entry, ev.repo) {
		switch holder, err := ev.holder(ctx, ev.stack.ID, ev.stack.History, ev.id, ev.entry, ev.repo); {
		case holder == "":
			return fate.Keep, "it is not the repository that the stack had, but a later one with the same name", err
		case holder != ev.entry.LogicalID:
			return fate.Defer, "the stack has created it again, as " + holder, nil
		}
	}
	// In a cleanup, CloudFormation goes on to the repository even if a dependent fails.
	if action == fate.Empty && !facts.Change.InCleanup(ev.stack.Status == types.StackStatusRollbackInProgress) {
		facts.Doubt, err = ev.awaitDependents(ctx)
		action, why = fate.Decide(facts)
	}
	return action, why, err
}

// decideLocally is for sam local invoke, where the stack need not exist.
func (ev *evidence) decideLocally(ctx context.Context) (fate.Action, string, error) {
	consent, err := ev.consents(ctx, ev.req.Stack, ev.repo.name)
	action, why := fate.Decide(fate.Facts{Change: fate.StackDeletion, Outside: true, Consent: consent})
	return action, "this is a local run with no stack, taken as its deletion: " + why, err
}

func answer(req request, outcome, reason string) customresource.Result {
	return customresource.Result{
		Attributes: map[string]string{"Outcome": outcome, "ImagesDeleted": strconv.FormatInt(req.Memo(imagesDeleted).Load(), 10)},
		Reason:     reason,
	}
}
