package ecrautodelete

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/fate"
)

// evidence is what a Delete reads, and turns into fate.Facts.
type evidence struct {
	*resource
	req  request
	id   physicalID
	repo repository

	stack    *stackrecord.Stack
	template template
	op       operation
	// entry is the repository's row in the stack's resource list. It has only a
	// logical id if this operation took the repository off the list, and is zero
	// if the stack does not have the repository.
	entry stackrecord.Resource
}

// read makes, all at once, the calls that every Delete needs.
func (ev *evidence) read(ctx context.Context) (err error) {
	if ev.stack, err = ev.req.Record(); err != nil {
		return err
	}
	limit := everything
	if ev.stack.RollingBack() && !ev.id.short() && !ev.stack.DisableRollback {
		limit = recordsPerPage // the id says what the operation did
	}
	readTemplate := once(func() (template, error) { return ev.readTemplate(ctx, ev.stack) })
	return parallel.Do(ctx,
		func(context.Context) (err error) { ev.template, err = readTemplate(); return err },
		func(ctx context.Context) (err error) {
			ev.op, err = readOperation(ctx, ev.stack.History, limit)
			return err
		},
		func(ctx context.Context) (err error) {
			if ev.id.logicalID != "" {
				ev.entry, err = ev.entryAt(ctx, ev.stack.ID, ev.id.logicalID, ev.id.repository)
			} else {
				ev.entry, err = ev.findEntry(ctx, ev.req, ev.id.repository, readTemplate)
			}
			return err
		},
	)
}

func (ev *evidence) listed() bool { return ev.entry.PhysicalID != "" }

func (ev *evidence) facts(ctx context.Context) (f fate.Facts, err error) {
	// The stack may have the name under another logical id by now.
	if ev.id.logicalID != "" && !ev.listed() && (ev.stack.Deleting() || !ev.id.identifies(ev.repo)) {
		if ev.entry, err = ev.findEntry(ctx, ev.req, ev.repo.name, func() (template, error) { return ev.template, nil }); err != nil {
			return f, err
		}
	}
	skipped := ev.op.skipped(ev.repo.name) || ev.entry.Status == types.ResourceStatusDeleteSkipped
	switch {
	case skipped && !ev.stack.Forced: // a forced deletion also skips what it has tried to delete
		f.Change = fate.Untouched
	case ev.stack.Deleting():
		f = ev.inDeletion()
	case !ev.listed() && ev.id.origin == outside && ev.id.identifies(ev.repo):
		f.Outside = true
	case ev.stack.RollingBack():
		f, err = ev.inRollback(ctx)
	case ev.stack.Status == types.StackStatusUpdateCompleteCleanupInProgress:
		f, err = ev.inCleanup(ctx)
	default:
		f.Change = fate.Untouched
	}
	if f.Outside && err == nil {
		f.Consent, err = ev.consents(ctx, ev.stack.ID, ev.repo.name)
	}
	// An unfinished update may have replaced the repository, and left it for the deletion to find.
	if f.Outside && f.Unfinished && !f.Consent {
		f.Outside, f.Change = false, fate.Unclear
	}
	return f, err
}

// issued returns the id's policies, unless the id was issued for another repository or logical id.
func (ev *evidence) issued() fate.Policies {
	if ev.id.short() || ev.id.logicalID == ev.entry.LogicalID && ev.id.identifies(ev.repo) {
		return ev.id.policies
	}
	return fate.Unreadable
}

func (ev *evidence) inDeletion() fate.Facts {
	f := fate.Facts{
		Change: fate.StackDeletion, Shown: ev.template.policies(ev.entry.LogicalID), Issued: ev.issued(),
		Unfinished:    ev.op.entered(types.StackStatusCreateInProgress, types.StackStatusUpdateInProgress, types.StackStatusImportInProgress),
		Outside:       !ev.listed() || ev.entry.Status == types.ResourceStatusDeleteComplete,
		NeverComplete: !ev.op.stable.Stable() || ev.op.stable.StackStatus == types.StackStatusRollbackComplete,
	}
	switch {
	case ev.stack.Forced:
		f.Doubt = "a forced deletion may leave the repository behind"
	case ev.op.deletionFailed():
		f.Doubt = "a deletion has failed, so CloudFormation may leave the repository, or have been told to retain it"
	case f.Unfinished && (!f.NeverComplete || ev.op.retried()):
		f.Doubt = "a deploy never finished, so the repository may have the policy and the dependents of another template"
	}
	return f
}

func (ev *evidence) inRollback(ctx context.Context) (f fate.Facts, err error) {
	newStack := ev.stack.Status == types.StackStatusRollbackInProgress
	made := acquisition{logicalID: ev.id.logicalID, origin: ev.id.origin}
	knownNew := made.origin.isNew() && ev.id.identifies(ev.repo)
	if !knownNew {
		if newStack {
			if ev.op, err = readOperation(ctx, ev.stack.History, everything); err != nil {
				return f, err
			}
		}
		if made, err = findAcquisition(ev.op.all(), ev.repo); err != nil {
			return f, err
		}
	}
	switch {
	case ev.op.retried():
		return fate.Facts{Change: fate.Unclear}, nil
	case !made.origin.isNew() && ev.op.whole:
		return fate.Facts{Change: fate.Untouched}, nil
	case !made.origin.isNew(), made.origin == replacement && ev.listed():
		return fate.Facts{Change: fate.Unclear}, nil
	}

	if !ev.listed() {
		ev.entry.LogicalID = made.logicalID
	}
	f = fate.Facts{Change: fate.RolledBackCreation, Shown: fate.Unreadable, Issued: ev.issued()}
	switch {
	case made.origin == replacement:
		f.Change, f.Shown = fate.RolledBackReplacement, ev.template.policiesOnceReplaced(made.logicalID, ev.repo.name)
	case newStack && ev.op.deletionFailed():
		f.Doubt = "a deletion has failed, so CloudFormation may leave the repository"
	case newStack && ev.stack.RetainExceptOnCreate:
		f.Shown.Deletion, f.Issued.Deletion = fate.Delete, fate.Delete
	case newStack:
		f.Shown = ev.template.policies(made.logicalID)
	case ev.stack.RetainExceptOnCreate && f.Issued.Under(f.Change) != fate.Delete:
		f.Doubt = "the stack shows RetainExceptOnCreate, which may be left from an earlier operation"
	case ev.template.includes(made.logicalID) == "false":
		// The old template lacks the repository, so the id's policies are the only ones that it has had.
		f.Shown = f.Issued
	}
	return f, nil
}

func (ev *evidence) inCleanup(ctx context.Context) (fate.Facts, error) {
	if ev.listed() && ev.template.includes(ev.entry.LogicalID) == "true" {
		return fate.Facts{Change: fate.Untouched}, nil
	}
	var f fate.Facts
	if ev.op.retried() {
		f.Doubt = "a deploy was tried again with rollback disabled, perhaps with other policies"
	}
	if logicalID := ev.op.replaced(ev.repo.name); logicalID != "" && !ev.listed() {
		ev.entry.LogicalID = logicalID
		f.Change, f.Shown, f.Issued = fate.Replacement, ev.template.policiesOnceReplaced(logicalID, ev.repo.name), ev.issued()
		return f, nil
	}

	removals, err := ev.records.Removals(ctx, ev.stack, ev.op.stable.Time)
	for _, removal := range removals {
		// A removed resource may still be listed, but only under its own logical id.
		if removal.Type == fate.RepositoryType && removal.PhysicalID == ev.repo.name && (!ev.listed() || ev.entry.LogicalID == removal.LogicalID) {
			ev.entry.LogicalID = removal.LogicalID
			f.Change, f.Shown.Deletion, f.Issued = fate.Removal, cmp.Or(fate.Policy(removal.Policy), fate.Unknown), ev.issued()
		}
	}
	return f, err
}
