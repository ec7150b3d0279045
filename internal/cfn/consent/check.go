package consent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// clockSlack allows for the difference between two services' clocks.
	clockSlack = time.Minute
	entryPoll  = 3 * time.Second
	// listLag is how long the resource list gets to catch up with the request.
	listLag = 30 * time.Second
)

// Check returns the target's Refusal, unless its tag lets the stack in or the
// stack owns it. The tag comes first, since it costs no call.
func Check[P customresource.Properties](ctx context.Context, records *stackrecord.Reader, req customresource.Request[P], t Target) error {
	if Admits(t.Listed, req.Stack.Name) {
		return nil
	}
	stack, err := req.Record()
	if errors.Is(err, stackrecord.ErrNoStack) { // a local run
		return t.Refusal(req.Stack.Name)
	}
	if err != nil || Admits(t.Listed, stack.RootName) {
		return err
	}
	if t.Kind.Type != "" {
		if owned, err := owns(ctx, records, stack.ID, req.LogicalID, t); owned || err != nil {
			return err
		}
	}
	// A nested stack's own name is not known until it exists, and does not last.
	return t.Refusal(cmp.Or(stack.RootName, stack.ID.Name))
}

// owns reports whether the stack's resource list shows the target as its own.
//
// An entry that is in progress proves nothing yet. It may name somebody else's
// target and be about to fail, or not name its own so far, since dependents
// can start before CREATE_COMPLETE. So owns waits to see how it ends.
func owns(ctx context.Context, records *stackrecord.Reader, stack stackrecord.ID, asker string, t Target) (owned bool, err error) {
	patience := wait.For{What: "the stack's resource list to show " + asker, Every: entryPoll, Limit: listLag}
	err = patience.Until(ctx, func(ctx context.Context) (upToDate bool, err error) {
		var unsettled []stackrecord.Resource
		for entry, err := range records.EachResource(ctx, stack) {
			if err != nil {
				return false, err
			}
			upToDate = upToDate || entry.LogicalID == asker && inProgress(entry)
			if entry.Type != t.Kind.Type {
				continue
			}
			if owned = proves(entry, t); owned {
				return true, nil
			}
			if inProgress(entry) && entry.PhysicalID == t.Name {
				unsettled, upToDate = []stackrecord.Resource{entry}, true
				break // the other pages would cost a call each
			}
			if inProgress(entry) {
				unsettled = append(unsettled, entry)
			}
		}
		for _, entry := range unsettled {
			if owned, err = endsUpOwning(ctx, records, stack, entry, t); owned || err != nil {
				return true, err
			}
		}
		return upToDate, nil
	})
	if errors.Is(err, wait.ErrGaveUp) {
		return false, nil
	}
	return owned, err
}

func endsUpOwning(ctx context.Context, records *stackrecord.Reader, stack stackrecord.ID, entry stackrecord.Resource, t Target) (bool, error) {
	patience := wait.For{What: fmt.Sprintf("CloudFormation to finish with %s", entry.LogicalID), Every: entryPoll}
	err := patience.Until(ctx, func(ctx context.Context) (_ bool, err error) {
		entry, err = records.Resource(ctx, stack, entry.LogicalID)
		return !inProgress(entry), err
	})
	return err == nil && proves(entry, t), err
}

func inProgress(entry stackrecord.Resource) bool {
	status := string(entry.Status)
	return strings.HasSuffix(status, "_IN_PROGRESS") && !strings.HasPrefix(status, "DELETE_")
}

// proves is false for an entry that failed, which may name a target that was
// there already, and for a target that has taken over the name since.
func proves(entry stackrecord.Resource, t Target) bool {
	switch entry.Status {
	case "CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE":
		return entry.PhysicalID == t.Name && !t.Created.After(entry.Time.Add(clockSlack))
	}
	return false
}
