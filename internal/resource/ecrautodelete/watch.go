package ecrautodelete

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/fate"
)

const (
	// The pause between looks starts at firstPause and drifts to usualPause. A
	// throttled look doubles it, up to longestPause, which is still shorter than
	// the time between two of CloudFormation's tries in a cleanup.
	firstPause   = 2 * time.Second
	usualPause   = 5 * time.Second
	longestPause = time.Minute
	// proofLifetime is how long after its operation a failed deletion still
	// counts. Later, someone may have put the orphan to use.
	proofLifetime = 15 * time.Minute
)

// deletingStatuses are those in which a stack deletes resources.
var deletingStatuses = []types.StackStatus{
	types.StackStatusDeleteInProgress, types.StackStatusRollbackInProgress, types.StackStatusUpdateRollbackInProgress,
	types.StackStatusUpdateCompleteCleanupInProgress, types.StackStatusUpdateRollbackCompleteCleanupInProgress,
}

// watcher follows the operation in which a Delete was deferred.
type watcher struct {
	*resource
	req   request
	id    physicalID
	pause time.Duration

	// phase is the stack's status while it deletes, and newest the last event read.
	phase  types.StackStatus
	newest stackrecord.Event
	// deleted is set once the events show this resource's own Delete, with this very id.
	deleted bool
	// refusal is a DELETE_FAILED that the repository's images caused, until it has been dealt with.
	refusal stackrecord.Event
	// over is set once the operation is, and settled once the repository is deleted or skipped.
	over, settled bool
}

// Watch empties the repository if CloudFormation tries to delete it, and only
// its images stop that. Anyone who may invoke the function can start a watch,
// so the request is only a claim, and the stack's events must bear it out.
func (r *resource) Watch(ctx context.Context, req request) error {
	id, issued := parseID(req.PhysicalID)
	if !issued {
		return nil
	}
	w := &watcher{resource: r, req: req, id: id, pause: firstPause}
	for !w.over && (!w.settled || !w.deleted) {
		if err := w.rest(ctx); err != nil {
			return err
		}
		history := r.records.History(req.Stack)
		if err := w.look(ctx, history); err != nil {
			return err
		}
		if w.deleted && w.refusal.Status != "" {
			if err := w.clear(ctx, history); err != nil {
				return err
			}
			w.refusal = stackrecord.Event{}
		}
	}
	return nil
}

func (w *watcher) rest(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("still watching for CloudFormation to delete %q: %w", w.id.repository, ctx.Err())
	case <-time.After(w.pause/2 + rand.N(w.pause/2)): // so that many watchers spread out
		return nil
	}
}

// look takes in the events since the last look, however many pages they fill.
// Nobody is waiting for a watcher, so under throttling it gives way to requests that retry.
func (w *watcher) look(ctx context.Context, history *stackrecord.History) error {
	events, err := w.unread(awscall.Once(ctx), history)
	for awscall.Passing(err) {
		w.pause = min(2*w.pause, longestPause)
		if err = w.rest(ctx); err == nil {
			events, err = w.unread(awscall.Once(ctx), history) // the history keeps the pages that it has
		}
	}
	if err != nil {
		return err
	}
	w.pause += (usualPause - w.pause) / 10
	for _, e := range slices.Backward(events) {
		w.note(e)
	}
	w.over = w.over || w.phase == "" // the stack has no events
	return nil
}

// unread returns the events that are new, newest first. At the first look that
// is those since the stack last entered a status that is in progress.
func (w *watcher) unread(ctx context.Context, history *stackrecord.History) ([]stackrecord.Event, error) {
	var events []stackrecord.Event
	for e, err := range history.All(ctx) {
		if err != nil || e == w.newest {
			return events, err
		}
		if events = append(events, e); w.phase == "" && inProgress(e) {
			break
		}
	}
	return events, nil
}

func inProgress(e stackrecord.Event) bool {
	return strings.HasSuffix(string(e.StackStatus), "_IN_PROGRESS")
}

// note takes in the next event.
func (w *watcher) note(e stackrecord.Event) {
	w.newest = e
	switch {
	case w.phase == "":
		w.phase, w.over = e.StackStatus, !slices.Contains(deletingStatuses, e.StackStatus)
	case w.over && e.StackStatus != "":
		w.refusal = stackrecord.Event{} // a later operation may want the repository kept
	case w.over, e.StackStatus == w.phase:
	case e.StackStatus == types.StackStatusUpdateRollbackCompleteCleanupInProgress:
		w.phase = e.StackStatus
	case e.StackStatus != "":
		if w.over = true; inProgress(e) || time.Since(e.Time) > proofLifetime {
			w.refusal = stackrecord.Event{}
		}
	case e.LogicalID == w.req.LogicalID && e.PhysicalID == w.req.PhysicalID:
		w.deleted = w.deleted || e.Status == types.ResourceStatusDeleteComplete
	case !lists(e.Resource, w.id.repository):
	case e.Status == types.ResourceStatusDeleteComplete, e.Status == types.ResourceStatusDeleteSkipped:
		w.settled = true
	case e.Status == types.ResourceStatusDeleteFailed && fate.HoldsImages(e.Reason):
		w.refusal = e
	}
}

// clear empties the repository that CloudFormation failed to delete, if that is the one that the stack had.
func (w *watcher) clear(ctx context.Context, history *stackrecord.History) error {
	log := logctx.From(ctx).With("repository", w.id.repository)
	images, ours := w.newEmptier(w.req, w.id.repository), false
	// In this order, the images that are listed cannot be those of a later repository.
	err := images.prefetch(ctx)
	var repo repository
	if err == nil {
		repo, err = w.describe(ctx, w.req.Stack, w.id.repository)
	}
	if err == nil && !repo.created.After(w.refusal.Time) {
		ours, err = w.mayEmpty(ctx, w.req.Stack, history, w.id, w.refusal.Resource, repo)
	}
	switch {
	case missing(err):
		return nil
	case err != nil:
		return err
	case !ours:
		log.Warn("kept the images: CloudFormation tried to delete the repository, but it is not the one that the stack had")
		w.over = true
		return nil
	}
	if err := w.empty(ctx, w.req, repo, images); err != nil {
		return err
	}
	log.Info("emptied the repository: CloudFormation tried to delete it, and only its images stopped that", "imagesDeleted", images.deleted.Load())
	return nil
}
