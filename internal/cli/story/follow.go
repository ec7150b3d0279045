package story

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
)

// operationLimit is longer than any ServiceTimeout in the story, with the rollback that follows.
const operationLimit = 45 * time.Minute

// operation is what has been seen of a stack's latest operation.
type operation struct {
	// events is oldest first, and status is the stack's as of the last of them.
	events []event
	status types.StackStatus
	// probes wait for the stack to be seen in a status.
	probes map[types.StackStatus]probe
	// entryTimes holds the timestamp with which each awaited custom resource was last listed.
	entryTimes map[string]time.Time
}

type event struct {
	logicalID, physicalID, resourceType string
	status, reason, properties          string
	time                                time.Time
}

func (e event) custom() bool { return strings.HasPrefix(e.resourceType, "Custom::") }

func inProgress[S ~string](status S) bool { return strings.HasSuffix(string(status), "_IN_PROGRESS") }

// probe looks at something that shows only for a while.
type probe struct {
	Assumption
	look func(context.Context) (held bool, otherwise string, err error)
}

// during looks once in each of these statuses that the operation is caught in.
func (s *stack) during(p probe, statuses ...types.StackStatus) {
	if s.probes == nil {
		s.probes = map[types.StackStatus]probe{}
	}
	for _, status := range statuses {
		s.probes[status] = p
	}
}

// ends waits for the operation, and ends the chapter unless the stack is then in the wanted status.
func (s *stack) ends(ctx context.Context, want types.StackStatus) {
	s.follow(ctx, func() bool { return false })
	s.observeAdmission()
	s.do(func() error {
		if s.status != want {
			return s.unexpected(string(want))
		}
		return nil
	})
}

// reachesGate waits until the update has done all else, and is waiting at its gate.
func (s *stack) reachesGate(ctx context.Context) {
	atGate := func() bool { return s.find(gateID, "CREATE_IN_PROGRESS", "") != nil }
	s.follow(ctx, atGate)
	if !atGate() {
		s.observeAdmission()
		s.do(func() error { return s.unexpected("an update that waits at " + gateID) })
	}
}

// rollsBack fails an update that is at its gate, and waits for the rollback.
func (s *stack) rollsBack(ctx context.Context) {
	s.do(func() error { return s.failGate(ctx) })
	s.ends(ctx, types.StackStatusUpdateRollbackComplete)
}

func (s *stack) unexpected(want string) error {
	return fmt.Errorf("stack %s is %s, not %s: %s", s.name, s.status, want, cmp.Or(s.failure(""), "no resource failed"))
}

// follow prints the operation's events until it has ended, or farEnough is true.
func (s *stack) follow(ctx context.Context, farEnough func() bool) {
	s.do(func() error {
		return s.until(ctx, "stack "+s.name, operationLimit, func(ctx context.Context) (bool, error) {
			// Only a new event shows that the operation has ended: the stack's status may still be the last one's.
			s.do(func() error { return s.readEvents(ctx) })
			if s.status != "" && !inProgress(s.status) {
				now := s.described(ctx).StackStatus
				return now == s.status, s.err
			}
			s.runProbe(ctx)
			s.observeEntries(ctx)
			return farEnough(), s.err
		})
	})
}

func (s *stack) readEvents(ctx context.Context) error {
	var fresh []types.StackEvent
	for pages := cloudformation.NewDescribeStackEventsPaginator(s.cloudFormation, &cloudformation.DescribeStackEventsInput{StackName: &s.id}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return awscall.Explain(err, s.name)
		}
		fresh = append(fresh, page.StackEvents...)
		if known := slices.IndexFunc(fresh, func(e types.StackEvent) bool { return aws.ToString(e.EventId) == s.lastEvent }); known >= 0 {
			fresh = fresh[:known]
			break
		}
	}
	for _, raw := range slices.Backward(fresh) {
		e := event{
			logicalID: aws.ToString(raw.LogicalResourceId), physicalID: aws.ToString(raw.PhysicalResourceId), resourceType: aws.ToString(raw.ResourceType),
			status: string(raw.ResourceStatus), reason: aws.ToString(raw.ResourceStatusReason), properties: aws.ToString(raw.ResourceProperties),
			time: aws.ToTime(raw.Timestamp),
		}
		s.lastEvent, s.events = aws.ToString(raw.EventId), append(s.events, e)
		switch {
		case e.physicalID == s.id:
			s.status = types.StackStatus(e.status)
			say(s.out, "   stack %s: %s", s.name, e.status)
		case !inProgress(e.status):
			detail := e.reason
			if e.resourceType == "AWS::ECR::Repository" || e.resourceType == "AWS::Lightsail::Container" {
				detail = cmp.Or(e.reason, e.physicalID)
			}
			say(s.out, "%s", strings.TrimRight(fmt.Sprintf("     %-21s %-16s %s", e.logicalID, e.status, detail), " "))
		}
	}
	return nil
}

// runProbe counts a look only if the stack is still in the same status after it.
func (s *stack) runProbe(ctx context.Context) {
	p, ok := s.probes[s.status]
	if !ok || s.err != nil {
		return
	}
	delete(s.probes, s.status)
	held, otherwise, err := p.look(ctx)
	s.do(func() error { return awscall.Explain(err, s.name) })
	if s.described(ctx).StackStatus == s.status {
		s.observe(p.Assumption, held, "during %s, %s", s.status, otherwise)
	}
}

// observeEntries compares two looks at a custom resource that has yet to answer its Create, and so has no id.
func (s *stack) observeEntries(ctx context.Context) {
	awaited := map[string]bool{}
	for _, e := range s.events {
		awaited[e.logicalID] = e.custom() && e.status == "CREATE_IN_PROGRESS" && e.physicalID == ""
	}
	times := map[string]time.Time{}
	for logicalID, is := range awaited {
		if !is {
			continue
		}
		entry := s.entry(ctx, logicalID)
		if entry.ResourceStatus != types.ResourceStatusCreateInProgress || aws.ToString(entry.PhysicalResourceId) != "" {
			continue
		}
		times[logicalID] = aws.ToTime(entry.LastUpdatedTimestamp)
		if before, ok := s.entryTimes[logicalID]; ok {
			s.observe(entrySteady, before.Equal(times[logicalID]), "%s went from %s to %s", logicalID, before, times[logicalID])
		}
	}
	s.entryTimes = times
}

// observeAdmission reads, in the provider's answers, whether it found what it looked for in the records.
func (s *stack) observeAdmission() {
	for _, e := range s.events {
		answered := e.custom() && strings.HasSuffix(e.status, "_COMPLETE")
		if refused := strings.Contains(e.reason, "is not waiting"); answered || refused {
			s.observe(requestShown, !refused, "%s: %s", e.logicalID, e.reason)
		}
		if refused := strings.Contains(e.reason, "is not in stack"); e.resourceType == "Custom::ECRAutoDeleteImages" && (answered || refused) {
			s.observe(nameListed, !refused, "%s: %s", e.logicalID, e.reason)
		}
	}
}

// find returns the operation's first such event, or nil. An empty physicalID matches any.
func (o *operation) find(logicalID, status, physicalID string) *event {
	for _, e := range o.events {
		if e.logicalID == logicalID && e.status == status && (physicalID == "" || e.physicalID == physicalID) {
			return &e
		}
	}
	return nil
}

// failure returns the first reason for which a resource failed, or "". An empty logicalID matches any.
func (o *operation) failure(logicalID string) string {
	for _, e := range o.events {
		if strings.HasSuffix(e.status, "_FAILED") && (logicalID == "" || e.logicalID == logicalID) {
			return e.logicalID + ": " + e.reason
		}
	}
	return ""
}
