package customresource

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
)

const (
	// A request's date is cut to the second, and clocks differ by less than one.
	datePrecision = time.Second
	// maxSendDelay is how soon a request usually follows its event. An older
	// event may be that of the Update which this one rolls back.
	maxSendDelay = 5 * time.Second
	// Unless a look is deep, it stops at events this much older than the request.
	searchDepth = 30 * time.Second
	// recentEvents is how many events one call returns.
	recentEvents = 100
)

// verdict is what one look at the records shows of a request. The stack's
// status, the resource's entry and the events may each lag, so only over and
// awaited are final. The others count once the looks are used up.
type verdict int

const (
	notShown verdict = iota
	seemsOver
	seemsAwaited
	over
	awaited
)

func (a *admission) look(ctx context.Context, deep bool) (verdict, error) {
	seen, err := a.read(ctx, deep)
	if errors.Is(err, stackrecord.ErrNoStack) && !a.off {
		// A deleted stack can be read for 90 days, so this one is too new to show, or is not in this account.
		return notShown, nil
	}
	return seen, err
}

func (a *admission) read(ctx context.Context, deep bool) (verdict, error) {
	var stack *stackrecord.Stack
	err := parallel.Do(ctx,
		func(ctx context.Context) (err error) { stack, err = a.records.Stack(ctx, a.id); return err },
		func(ctx context.Context) (err error) {
			a.entry, err = a.records.Resource(ctx, a.id, a.event.LogicalID)
			if a.entryRead = err == nil; awscall.Lasting(err) {
				return nil // the events can tell too
			}
			return err
		},
	)
	if err != nil {
		return notShown, err
	}
	if a.stack, a.shown, a.unreadable = stack, a.entry.Time, nil; a.off {
		return awaited, nil
	}

	if a.awaits(a.entry) && a.entry.Time.Before(a.sent.Add(datePrecision)) && !a.mayPredateUpdate() {
		// The entry is enough. But whoever reads the events must not be shown an earlier request's.
		patience := wait.For{What: "the stack's events to show this request", Every: lookInterval, Limit: maxLag}
		stack.History = a.records.HistoryThrough(a.id, a.shown.Add(-datePrecision), patience)
	} else if seen, err := a.searchEvents(ctx, deep); seen != awaited {
		return seen, err
	}
	if a.mayPredateUpdate() || a.entryDisagrees() || a.statusDisagrees(ctx) {
		return seemsAwaited, nil
	}
	return awaited, nil
}

// searchEvents decides what the resource's entry cannot: it shows neither a
// replaced id, nor whether an Update under way is this one or its rollback.
func (a *admission) searchEvents(ctx context.Context, deep bool) (verdict, error) {
	dated, sentBy := !a.sent.IsZero(), a.event.Hop.Arrived
	if dated {
		sentBy = a.sent.Add(datePrecision)
	}
	// waiting begins the latest wait for a request like this one, and ended is what came before it.
	var waiting, ended stackrecord.Event
	for e, err := range a.stack.History.Operation(ctx) {
		if err != nil {
			return notShown, err
		}
		ours := e.StackStatus == "" && e.LogicalID == a.event.LogicalID && a.concerns(e.Resource)
		if ours && a.awaits(e.Resource) {
			waiting = e
		} else if ours || e.BeginsOperation() || e.Stable() {
			ended = e
			break
		}
		// Older events matter only if this one may have come after the request.
		if waiting.Status != "" && waiting.Time.Before(sentBy) || !deep && e.Time.Before(a.sent.Add(-searchDepth)) {
			break
		}
	}

	// An ending from before the request was sent is another request's.
	mayBeOurEnd := !ended.Time.Before(a.sent)
	switch {
	case apart(sentBy, ended.Time), dated && mayBeOurEnd && apart(sentBy, waiting.Time):
		return over, nil
	case waiting.Status == "" && mayBeOurEnd && (!a.stack.InProgress() || ended.StackStatus == "" && ended.Status != ""):
		return seemsOver, nil
	case waiting.Status == "":
		return notShown, nil
	case mayBeOurEnd && a.event.undoneBy(waiting.Properties):
		// A rollback's Update looks the same while the events still show the one that it undoes.
		return seemsOver, nil
	}
	a.shown = waiting.Time
	return awaited, nil
}

// mayPredateUpdate reports whether the records may be showing the Update before this one.
func (a *admission) mayPredateUpdate() bool {
	return a.event.RequestType == cfn.RequestUpdate && a.shown.Before(a.sent.Add(-maxSendDelay)) && time.Since(a.sent) < maxLag
}

// entryDisagrees reports whether the entry is ahead of the events that show the
// request, or so far behind that it could still admit a cancelled one.
func (a *admission) entryDisagrees() bool {
	ahead, behind := apart(a.shown, a.entry.Time), a.entry.Status != "" && apart(a.entry.Time, a.shown)
	return ahead && a.concerns(a.entry) ||
		behind && (a.event.RequestType == cfn.RequestUpdate || a.entry.Status == types.ResourceStatusCreateInProgress)
}

// statusDisagrees reports whether the stack's status may be behind. The events
// are read only if the request could also belong to the status that comes next.
func (a *admission) statusDisagrees(ctx context.Context) bool {
	status, deleting := a.stack.Status, a.event.RequestType == cfn.RequestDelete
	switch {
	case !a.stack.InProgress():
		return true
	case status == types.StackStatusDeleteInProgress, status == types.StackStatusRollbackInProgress:
		return !deleting
	case !deleting && strings.Contains(string(status), "CLEANUP"):
		return true
	case !deleting && (a.event.RequestType == cfn.RequestCreate || a.stack.RollingBack()):
		return false
	}
	read := 0
	for e, err := range a.stack.History.All(ctx) {
		if read++; err != nil || e.StackStatus != "" || read == recentEvents {
			return e.StackStatus != "" && e.StackStatus != status && e.Time.After(a.stack.Began)
		}
	}
	return false
}

// concerns is false for what happens to another id of the resource. Cleanup
// may be deleting that one while this Delete is long over.
func (a *admission) concerns(r stackrecord.Resource) bool {
	return a.event.RequestType != cfn.RequestDelete || r.PhysicalID == "" || r.PhysicalID == a.event.PhysicalID
}

func (a *admission) awaits(r stackrecord.Resource) bool {
	return string(r.Status) == strings.ToUpper(string(a.event.RequestType))+"_IN_PROGRESS" && a.concerns(r)
}

// apart reports whether later is after earlier by more than clocks may differ.
func apart(earlier, later time.Time) bool { return !later.Before(earlier.Add(datePrecision)) }
