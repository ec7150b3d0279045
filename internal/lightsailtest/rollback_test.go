package lightsailtest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRollbackTakesACancelledGrantOffTheNewRepository(t *testing.T) {
	tests := map[string]struct {
		arrange func(w *world)
		reason  string
		left    string
	}{
		"it is removed":      {arrange: func(*world) {}, reason: "allows pulling"},
		"removal is denied":  {arrange: func(w *world) { w.Deny("ecr:DeleteRepositoryPolicy") }, reason: `may be left on "store"`, left: appRole},
		"removal never ends": {arrange: func(w *world) { w.Hang("ecr:DeleteRepositoryPolicy") }, reason: `may be left on "store"`, left: appRole},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.repository("store")
				before, after := grant("Grant", "web", appRole), grant("Grant", "store", appRole)
				w.succeeds(before)
				w.cancels(updateOf(before, after, grantID))
				test.arrange(w)
				w.succeeds(rollbackOf(after, before, grantID), test.reason)
				want(w, "web and store", w.granted("web", "Grant")+"|"+w.granted("store", "Grant"), appRole+"|"+test.left)
				want(w, "records", len(w.records("grant")), 1)
			})
		})
	}
}

func TestRollbackOfACancelledUpdateInPlaceKeepsTheGrant(t *testing.T) {
	inWorld(t, func(w *world) {
		before, after := grant("Grant", "web", appRole), grant("Grant", "web", batchRole)
		w.succeeds(before)
		w.cancels(updateOf(before, after, grantID))
		w.succeeds(rollbackOf(after, before, grantID))
		want(w, "the grant", w.granted("web", "Grant"), appRole)
	})
}

func TestRollbackForgetsTheServiceOfACancelledPuller(t *testing.T) {
	for _, service := range []string{"api", "web"} {
		t.Run(service, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.CreateService("web")
				w.CreateService("api")
				before, after := puller("Role", "web", false), puller("Role", service, true)
				w.succeeds(before)
				w.cancels(updateOf(before, after, pullerID))
				w.succeeds(rollbackOf(after, before, pullerID))
				records := w.records("puller-role")
				want(w, fmt.Sprint("only web is in ", records), len(records) == 1 && strings.HasPrefix(records[0], "web#"), true)
			})
		})
	}
}

func TestWhatStopsAPullerDoesNotStopItsRollback(t *testing.T) {
	for cause, arrange := range map[string]func(w *world){
		"lightsail:UpdateContainerService": func(w *world) { w.Deny("lightsail:Update") },
		"lightsail:GetContainerServices":   func(w *world) { w.Deny("lightsail:") },
		"ServicePrefix":                    func(w *world) { w.provide(provider{prefix: "team-"}) },
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.CreateService("web")
				before, after := puller("Role", "web", false), puller("Role", "web", true)
				roleARN := w.succeeds(before).Data["PrincipalArn"]
				w.SwitchPuller("web", false)
				arrange(w)
				w.fails(updateOf(before, after, pullerID), cause)
				want(w, "PrincipalArn", w.succeeds(rollbackOf(after, before, pullerID), "warning", cause).Data["PrincipalArn"], roleARN)
			})
		})
	}
}

func TestADeploymentThatCannotBePutBackDoesNotStopTheRollback(t *testing.T) {
	for cause, arrange := range map[string]func(w *world){
		`deployment 3 of "web" failed`:               func(w *world) { w.Crash(imageV1, "panic: unknown schema") },
		"lightsail:CreateContainerServiceDeployment": func(w *world) { w.Deny("lightsail:Create") },
		"ServicePrefix":                              func(w *world) { w.provide(provider{prefix: "team-"}) },
	} {
		t.Run(cause, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.readyToDeploy()
				before, after := deployment(imageV1, "", ""), deployment(imageV2, "", "")
				w.succeeds(before)
				w.succeeds(updateOf(before, after, deploymentID))
				arrange(w)
				answer := w.succeeds(rollbackOf(after, before, deploymentID), "warning: the earlier deployment was not put back", cause)
				want(w, "the attributes", fmt.Sprint(answer.Data), "map[Url:"+w.Service("web").URL+" Version:2]")
				w.wantRunning("web", 2, imageV2)
			})
		})
	}
}

func TestARollbackRedeploysAcrossInvocations(t *testing.T) {
	inWorld(t, func(w *world) {
		w.readyToDeploy()
		w.provide(provider{timeout: 15 * time.Second})
		before, after := deployment(imageV1, "", ""), deployment(imageV2, "", "")
		w.succeeds(after)
		w.succeeds(rollbackOf(after, before, deploymentID), `deployment 2 of "web" succeeded`)
		w.wantRunning("web", 2, imageV1)
	})
}
