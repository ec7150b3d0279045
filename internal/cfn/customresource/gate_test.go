package customresource_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
)

func (w *world) record(events ...sandbox.Event) {
	w.EditRecords("shop", func(r *sandbox.Records) { r.Events = append(r.Events, events...) })
}

func TestRequestsThatAreNotAwaitedDoNothing(t *testing.T) {
	for name, arrange := range map[string]func(w *world){
		"no such stack":    func(*world) {},
		"no such resource": func(w *world) { w.record(sandbox.Event{LogicalID: "Other", Status: "CREATE_IN_PROGRESS"}) },
		"a late duplicate": func(w *world) {
			w.Expect(create)
			w.record(sandbox.Event{LogicalID: "Widget", Status: "CREATE_COMPLETE"})
		},
		"overtaken by Delete": func(w *world) { w.Expect(create); w.Expect(widgetRequest(cfn.RequestDelete, "")) },
		"the stack moved on": func(w *world) {
			w.Expect(create)
			w.record(sandbox.StackEvent("shop", types.StackStatusRollbackComplete))
		},
		"the stack's own event": func(w *world) {
			own := sandbox.StackEvent("shop", types.StackStatusCreateInProgress)
			own.LogicalID = "Widget"
			w.record(own)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				arrange(w)
				w.send(create)
				x := w.want(cfn.StatusFailed, "stackhand:not-started", "CloudFormation is not waiting for this request")
				if len(w.seen) > 0 || x.Took > 11*time.Second {
					t.Errorf("the resource ran %d times, and the answer took %s", len(w.seen), x.Took)
				}
			})
		})
	}
}

func TestEventsMayLagOrBePagesBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record()
		time.AfterFunc(5*time.Second, func() {
			w.Expect(create)
			for i := range 250 {
				w.record(sandbox.Event{LogicalID: fmt.Sprint("Other", i), Status: "CREATE_COMPLETE"})
			}
		})
		w.send(create)
		w.want(cfn.StatusSuccess, "widget:a", "")
	})
}

func TestConfirmReadsAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.do = func(ctx context.Context, req request) error {
			if err := req.Confirm(ctx); err != nil {
				t.Errorf("Confirm() = %v while awaited", err)
			}
			w.Expect(widgetRequest(cfn.RequestDelete, ""))
			return req.Confirm(ctx)
		}
		w.ask(create)
		w.want(cfn.StatusFailed, "stackhand:create-failed", `it is a Create, but Widget in stack "shop" is DELETE_IN_PROGRESS`)
	})
}

func TestEachHopIsCheckedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitFor(20 * time.Minute)
		time.AfterFunc(time.Minute, func() { w.Expect(widgetRequest(cfn.RequestDelete, "")) })
		w.ask(create)
		w.want(cfn.StatusFailed, "stackhand:create-failed", "not waiting")
	})
}

func TestUnreadableRecords(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Deny("cloudformation:DescribeStackEvents")
		w.ask(create)
		w.want(cfn.StatusFailed, "stackhand:not-started", "cloudformation:DescribeStackEvents on "+sandbox.StackID("shop"))

		rollback := widgetRequest(cfn.RequestDelete, `{"Name": "a"}`)
		rollback.PhysicalID = "stackhand:not-started"
		w.ask(rollback)
		w.want(cfn.StatusSuccess, "stackhand:not-started", "")
		if len(w.seen) > 0 {
			t.Errorf("the resource ran %d times", len(w.seen))
		}

		// An Update may go ahead, but not write.
		w.ask(widgetRequest(cfn.RequestUpdate, `{"Name": "a"}`))
		w.want(cfn.StatusSuccess, "widget:a", "")
		w.do = func(ctx context.Context, req request) error { return req.Confirm(ctx) }
		w.ask(widgetRequest(cfn.RequestUpdate, `{"Name": "a"}`))
		w.want(cfn.StatusFailed, "widget:old", "AccessDenied")
	})
}

func TestLocalRunsNeedNoStack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.provide(customresource.Settings{Local: true}, 0)
		w.do = func(ctx context.Context, req request) error { return req.Confirm(ctx) }
		w.send(create)
		w.want(cfn.StatusSuccess, "widget:a", "")
	})
}

func TestARollbackLearnsOfItsOwnFailedUpdate(t *testing.T) {
	failure := func(logicalID string) sandbox.Event {
		return sandbox.Event{LogicalID: logicalID, Status: "UPDATE_FAILED"}
	}
	for name, test := range map[string]struct {
		events      []sandbox.Event
		rollingBack bool
		want        bool
	}{
		"its own":                 {events: []sandbox.Event{failure("Widget")}, rollingBack: true, want: true},
		"another resource's":      {events: []sandbox.Event{failure("Other")}, rollingBack: true},
		"an earlier operation's":  {events: []sandbox.Event{failure("Widget"), sandbox.StackEvent("shop", types.StackStatusUpdateRollbackComplete)}, rollingBack: true},
		"a retry, not a rollback": {events: []sandbox.Event{failure("Widget")}},
	} {
		inWorld(t, func(w *world) {
			w.record(test.events...)
			w.do = func(ctx context.Context, req request) error {
				if failed, ok := req.FailedUpdate(ctx); ok != test.want || failed.Name != "b" {
					t.Errorf("%s: FailedUpdate() = %+v, %v", name, failed, ok)
				}
				return nil
			}
			req := widgetRequest(cfn.RequestUpdate, `{"Name": "a"}`)
			req.OldProperties, req.RollingBack = `{"Name": "b"}`, test.rollingBack
			w.ask(req)
			w.want(cfn.StatusSuccess, "widget:a", "")
		})
	}
}

// The rollback's Update shows as UPDATE_IN_PROGRESS too, but it is not the one that is running.
func TestACancelledUpdateIsOvertakenByItsRollback(t *testing.T) {
	for name, work := range map[string]time.Duration{"in one invocation": 2 * time.Minute, "after a hop": 20 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				update := widgetRequest(cfn.RequestUpdate, `{"Name": "a"}`)
				w.waitFor(work)
				waiting := w.do
				w.do = func(ctx context.Context, req request) error {
					if err := waiting(ctx, req); err != nil {
						return err
					}
					return req.Confirm(ctx)
				}
				time.AfterFunc(time.Minute, func() {
					w.record(sandbox.Event{LogicalID: "Widget", Status: "UPDATE_FAILED", Time: time.Now()})
					w.Expect(update)
				})
				w.ask(update)
				w.want(cfn.StatusFailed, "widget:old", "not waiting")
			})
		})
	}
}

func TestARepeatedInProgressEventIsStillOurs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(sandbox.Event{LogicalID: "Widget", Status: "CREATE_FAILED", Time: time.Now()})
		w.do = func(ctx context.Context, req request) error {
			w.Expect(create)
			return req.Confirm(ctx)
		}
		w.ask(create)
		w.want(cfn.StatusSuccess, "widget:a", "")
	})
}
