package ecrautodelete

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecr/fate"
)

// Apply deletes nothing. It issues an id, and forecasts what deleting the stack will do.
func (r *resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	name := req.Properties.RepositoryName
	old, updating := parseID(req.PhysicalID)
	renamed := updating && old.repository != name

	s, err := r.survey(ctx, req, old)
	result := customresource.Result{
		PhysicalID: s.id.String(),
		Attributes: map[string]string{"RepositoryArn": req.Stack.RepositoryARN(name), "PreviousRepositoryArn": "", "OnStackDelete": "unknown"},
	}
	if err == nil {
		result.Attributes["OnStackDelete"] = s.onStackDelete()
	}
	if renamed {
		result.Attributes["PreviousRepositoryArn"] = req.Stack.RepositoryARN(old.repository)
	}

	switch {
	case updating && !renamed:
		result.PhysicalID, result.InPlace = req.PhysicalID, true
		return result, err
	case req.RollingBack:
		var unread error
		result.PhysicalID, unread = earlierID(ctx, req)
		return result, errors.Join(err, unread)
	case err == nil && !updating && !s.listed && !s.consent:
		err = notOwned(name, req.Stack.Name, s.missing)
	}
	return result, errors.Join(err, ecrname.CheckPrefix(name, r.prefix))
}

// survey is how a repository stands to the stack that is being deployed.
type survey struct {
	// id is the one to issue for it.
	id physicalID
	// listed is set if the stack lists its name, and foreign if it is not the stack's.
	listed, foreign  bool
	consent, missing bool
}

func (r *resource) survey(ctx context.Context, req request, old physicalID) (survey, error) {
	name := req.Properties.RepositoryName
	s := survey{id: physicalID{repository: name, policies: fate.Unreadable}}
	stack, err := req.Record()
	if err != nil && !errors.Is(err, stackrecord.ErrNoStack) {
		return s, err
	}

	var (
		repo  repository
		entry stackrecord.Resource
		shown template
	)
	reads := []func(context.Context) error{func(ctx context.Context) (err error) {
		if repo, err = r.describe(ctx, req.Stack, name); missing(err) {
			s.missing, err = true, nil
		}
		return err
	}}
	if stack != nil { // a local run may have none
		readTemplate := once(func() (template, error) { return r.readTemplate(ctx, stack) })
		reads = append(reads,
			func(context.Context) (err error) { shown, err = readTemplate(); return err },
			func(ctx context.Context) (err error) {
				entry, err = r.findEntry(ctx, req, name, readTemplate)
				return err
			},
		)
	}
	if err := parallel.All(ctx, reads...); err != nil {
		return s, err
	}

	s.listed = entry.LogicalID != ""
	var held acquisition
	switch {
	case !s.listed, s.missing:
	case old.owns(repo):
		held = acquisition{logicalID: entry.LogicalID, origin: existing}
	default:
		if held, err = acquisitionOf(ctx, stack, entry, repo); err != nil {
			return s, err
		}
	}
	if s.listed {
		s.id.policies = shown.policies(cmp.Or(held.logicalID, entry.LogicalID))
	}
	if s.missing {
		return s, nil
	}
	if s.foreign = held.logicalID == ""; s.foreign {
		s.consent, err = r.consents(ctx, req.Stack, name)
	}
	if !s.listed || !s.foreign {
		s.id.logicalID, s.id.created, s.id.origin = held.logicalID, repo.created, cmp.Or(held.origin, outside)
	}
	if held.origin.isNew() && stack.DisableRollback {
		s.id.origin = existing // a later try may change the policies, so a rollback must not go by the id alone
	}
	return s, err
}

// acquisitionOf says how the stack came by the repository whose name it lists, if it did.
func acquisitionOf(ctx context.Context, stack *stackrecord.Stack, entry stackrecord.Resource, repo repository) (acquisition, error) {
	// The stack's times only save calls: they never prove that a repository is new.
	older := repo.created.Before(stack.Began)
	creating := entry.Status == types.ResourceStatusCreateInProgress
	switch {
	case creating && !older:
		return acquisition{logicalID: entry.LogicalID, origin: created}, nil
	case creating, heldSince(entry, repo) && older:
		return acquisition{logicalID: entry.LogicalID, origin: existing}, nil
	}

	read, tooOld := 0, false
	found, err := findAcquisition(func(yield func(stackrecord.Event, error) bool) {
		for e, err := range stack.History.All(ctx) {
			read++
			if tooOld = older && read == 2*recordsPerPage; !yield(e, err) || tooOld {
				return
			}
		}
	}, repo)
	// Where the events give out, it is enough that the stack has updated the repository since it was created.
	if found.logicalID == "" && (heldSince(entry, repo) || tooOld && !entry.Time.Before(repo.created)) {
		found = acquisition{logicalID: entry.LogicalID, origin: existing}
	}
	return found, err
}

func (s survey) onStackDelete() string {
	action, _ := fate.Decide(fate.Facts{Change: fate.StackDeletion, Shown: s.id.policies, Outside: !s.listed, Consent: s.consent})
	if s.foreign && !s.consent {
		action = fate.Keep
	}
	return map[fate.Action]string{fate.Empty: "delete", fate.Keep: "keep", fate.Defer: "unknown"}[action]
}

// earlierID returns the id that the resource had for this name before the
// update that is rolling back. If it finds none, the engine has its own answer.
func earlierID(ctx context.Context, req request) (string, error) {
	stack, err := req.Record()
	if err != nil {
		return "", err
	}
	for e, err := range stack.History.All(ctx) {
		if err != nil || e.Stable() {
			return "", err
		}
		if id, _ := parseID(e.PhysicalID); e.LogicalID == req.LogicalID && id.repository == req.Properties.RepositoryName {
			return e.PhysicalID, nil
		}
	}
	return "", nil
}

func notOwned(name, stack string, missing bool) error {
	if missing {
		return fmt.Errorf("repository %q does not exist: use !Ref to a repository in stack %q, or create it with the tag %s=%s", name, stack, fate.ConsentTag, stack)
	}
	return fmt.Errorf("repository %q is not in stack %q: use !Ref, or tag it %s=%s", name, stack, fate.ConsentTag, stack)
}
