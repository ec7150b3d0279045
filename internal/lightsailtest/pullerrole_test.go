package lightsailtest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/lightsailpullerrole"
)

const pullerID = "lightsail-puller-role:web"

func puller(logicalID, service string, deactivate bool) sandbox.Request {
	return create(lightsailpullerrole.Type, logicalID, `{"ServiceName": %q, "DeactivateOnDelete": "%v"}`, service, deactivate)
}

func (w *world) pullerOn(service string) bool { return w.Service(service).PullerARN != "" }

func TestPullerAnswersWithTheARNAsSoonAsThereIsOne(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreateService("web")
		var answer sandbox.Answer
		w.within(32*time.Second, func() { answer = w.succeeds(puller("Role", "web", false)) }) // activation takes 30
		roleARN := w.Service("web").PullerARN
		want(w, "the role is on", w.pullerOn("web"), true)
		want(w, "PrincipalArn", answer.Data["PrincipalArn"], roleARN)
		want(w, "updates", w.writes(), 1)

		// These are stored, so every later release must understand them.
		stack := sandbox.StackID("site")
		want(w, "the id", answer.PhysicalID, "lightsail-puller-role:web")
		want(w, "the records", fmt.Sprint(w.records("puller-role"), w.records("puller-arn")),
			`[web#`+stack+`#Role {"stackId":"`+stack+`","logicalId":"Role","physicalId":"lightsail-puller-role:web","principalArn":"`+roleARN+`"}] [`+roleARN+` {"service":"web"}]`)
	})
}

func TestPullerMakesNoUpdateWhenTheRoleIsOn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		w.SwitchPuller("web", true)
		first := puller("Role", "web", false)
		w.within(time.Second, func() { w.succeeds(first) })
		want(w, "the id after a change of property", w.succeeds(updateOf(first, puller("Role", "web", true), pullerID)).PhysicalID, pullerID)
		want(w, "updates", w.writes(), 0)
	})
}

func TestPullerWaitsOutABusyServiceAcrossInvocations(t *testing.T) {
	inWorld(t, func(w *world) {
		w.provide(provider{timeout: time.Minute})
		w.CreateService("web")
		w.OccupyService("web", "DEPLOYING", "EVALUATING_HEALTH_CHECK", 3*time.Minute)
		answer := w.succeeds(puller("Role", "web", false))
		want(w, "PrincipalArn", answer.Data["PrincipalArn"], w.Service("web").PullerARN)
		want(w, "it hopped", w.Calls("lambda:") >= 3, true)
		want(w, "updates", w.writes(), 1)
	})
}

func TestPullerTriesAgainWhenAnotherCallerGetsInFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		defer w.during("lightsail:Update", time.Millisecond, func() { w.OccupyService("web", "DEPLOYING", "", time.Minute) })()
		w.succeeds(puller("Role", "web", false))
		want(w, "updates", w.writes(), 2)
	})
}

func TestPullerFailsFastAndItsDeleteSucceeds(t *testing.T) {
	for reason, arrange := range map[string]func(w *world){
		`container service "web" does not exist`:  func(w *world) { w.RemoveService("web") },
		`"web" does not exist in this account`:    func(w *world) { w.OccupyService("web", "DELETING", "", time.Hour) },
		"CERTIFICATE_LIMIT_EXCEEDED":              func(w *world) { w.OccupyService("web", "PENDING", "CERTIFICATE_LIMIT_EXCEEDED", time.Hour) },
		`outside the provider's ServicePrefix`:    func(w *world) { w.provide(provider{prefix: "team-"}) },
		"lightsail:UpdateContainerService on arn": func(w *world) { w.Deny("lightsail:Update") },
		"dynamodb:PutItem on table state":         (*world).loseTable,
		"InvalidInputException: never":            func(w *world) { w.refuse("lightsail:Update", "InvalidInputException", "never") },
	} {
		t.Run(reason, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.CreateService("web")
				arrange(w)
				req := puller("Role", "web", true)
				w.within(10*time.Second, func() { w.succeeds(deleteOf(req, w.fails(req, reason).PhysicalID)) })
				want(w, "the role is on", w.pullerOn("web"), false)
			})
		})
	}
}

func TestPullerDelete(t *testing.T) {
	tests := map[string]struct {
		deactivate bool
		// then runs between the resource's creation and its stack's deletion.
		then   func(w *world)
		wantOn bool
	}{
		"leaves the role on by default":  {then: func(*world) {}, wantOn: true},
		"turns it off if asked":          {deactivate: true, then: func(*world) {}},
		"waits for a busy service":       {deactivate: true, then: func(w *world) { w.OccupyService("web", "DEPLOYING", "", time.Minute) }},
		"finds the service gone":         {deactivate: true, then: func(w *world) { w.RemoveService("web") }},
		"leaves it on for another stack": {deactivate: true, wantOn: true, then: func(w *world) { w.anotherStack(puller("Role", "web", false)) }},
		"ignores the record of a resource that is gone": {deactivate: true, then: func(w *world) {
			w.anotherStack(puller("Role", "web", false))
			w.destroy(sandbox.Deletion{Stack: "other", Retain: []string{"Role"}})
		}},
		"is not held back by a service with a longer name": {deactivate: true, then: func(w *world) {
			w.CreateService("web-2")
			w.anotherStack(puller("Role", "web-2", false))
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.CreateService("web")
				w.deploys(stackOf(puller("Role", "web", test.deactivate)))
				test.then(w)
				w.destroy(sandbox.Deletion{})
				want(w, "the role is on", w.pullerOn("web"), test.wantOn)
			})
		})
	}
}

func (w *world) anotherStack(resource sandbox.Request) {
	w.t.Helper()
	_, err := w.deploy(sandbox.Deployment{Stack: "other", Template: stackOf(resource)})
	w.must(err)
}

func TestPullerRenamesAndReplacements(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreateService("web")
		w.CreateService("api")
		w.deploys(stackOf(puller("Role", "web", true)))
		w.rollsBack(stackOf(puller("Renamed", "web", true)))
		w.deploys(stackOf(puller("Renamed", "web", true)))
		want(w, "updates, after renaming the logical id", w.writes(), 1)

		w.rollsBack(stackOf(puller("Renamed", "api", true)))
		want(w, "web and api are on, after a rollback", fmt.Sprint(w.pullerOn("web"), w.pullerOn("api")), "true false")
		w.deploys(stackOf(puller("Renamed", "api", true)))
		want(w, "web and api are on, after a replacement", fmt.Sprint(w.pullerOn("web"), w.pullerOn("api")), "false true")
		want(w, "records", len(w.records("puller-role")), 1)
	})
}

func TestPullerCreatedWhileAnotherDeactivatesEndsUpOn(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreateService("web")
		w.deploys(stackOf(puller("Role", "web", true)))
		wait := w.during("lightsail:Update", 3*time.Second, func() { w.anotherStack(puller("Role", "web", false)) })
		w.destroy(sandbox.Deletion{})
		wait()
		want(w, "the role is on", w.pullerOn("web"), true)
	})
}

func TestPullerRollsBackPastAVanishedService(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreateService("web")
		req := puller("Role", "web", false)
		roleARN := w.succeeds(req).Data["PrincipalArn"]
		w.RemoveService("web")
		answer := w.succeeds(rollbackOf(puller("Role", "api", false), req, pullerID), "warning", "does not exist")
		want(w, "PrincipalArn", answer.Data["PrincipalArn"], roleARN)
	})
}

func TestPullerWritesOnlyWhileAwaited(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		w.CreateService("api")
		req := puller("Role", "web", true)
		w.succeeds(req)
		answer, err := w.Send(w.ctx, deleteOf(req, pullerID))
		w.answered(answer, err, cfn.StatusFailed, "not waiting")

		w.Deny("cloudformation:")
		w.succeeds(updateOf(req, req, pullerID))
		w.fails(deleteOf(req, pullerID), "cloudformation:")
		w.fails(updateOf(req, puller("Role", "api", true), pullerID), "cloudformation:")
		w.SwitchPuller("api", true)
		w.fails(updateOf(req, puller("Role", "api", true), pullerID), "cloudformation:")
		want(w, "updates and records", fmt.Sprint(w.writes(), len(w.records("puller-role")), len(w.records("puller-arn"))), "1 1 1")
	})
}
