package ecrautodelete_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/google/go-cmp/cmp"

	"stackhand/examples"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrautodelete"
)

func notAwaited(a sandbox.Answer) bool {
	return a.Status == cfn.StatusFailed && strings.Contains(a.Reason, "CloudFormation is not waiting")
}

// conversation lists the requests and answers from the nth on.
func (w *world) conversation(from int) []string {
	var lines []string
	for _, x := range w.Exchanges()[from:] {
		if len(x.Answers) == 0 {
			continue
		}
		a := x.Answers[0]
		lines = append(lines, strings.Join(strings.Fields(
			fmt.Sprint(x.Request.RequestType, " ", x.Request.PhysicalID, " -> ", a.Status, " ", a.PhysicalID, " ", a.Data["Outcome"]),
		), " "))
	}
	return lines
}

// One case for each way in which CloudFormation follows up a request. The ids
// are stored by CloudFormation, so later releases must go on understanding them.
func TestLifecycle(t *testing.T) {
	const (
		webID = "ecr-auto-delete:web:Delete:Delete"
		apiID = "ecr-auto-delete:api:Delete:Delete"
	)
	for _, test := range []struct {
		name   string
		quirks sandbox.Quirks
		run    func(w *world)
		want   []string
		fates  map[string]fate
	}{{
		name: "a FAILED Create is followed by a Delete with the same bad properties",
		run: func(w *world) {
			w.tryDeploy(shape{repository: "web", cleaner: "Second", target: "Not A Name"})
		},
		want: []string{
			"Create -> FAILED stackhand:not-started",
			"Delete stackhand:not-started -> SUCCESS stackhand:not-started",
		},
		fates: map[string]fate{"web": intact},
	}, {
		name: "a Create that is refused someone else's repository leaves it alone",
		run: func(w *world) {
			w.outsider("theirs", "other")
			w.tryDeploy(shape{repository: "web", cleaner: "Second", target: "theirs"})
		},
		want: []string{
			"Create -> FAILED stackhand:create-failed",
			"Delete stackhand:create-failed -> SUCCESS stackhand:create-failed kept",
		},
		fates: map[string]fate{"web": intact, "theirs": intact},
	}, {
		name:  "a cancelled Create is followed by a Delete with an invented id",
		run:   func(w *world) { _, _ = w.Ask(w.ctx, deleteRequest("shop-Cleaner-1A2B3C")) },
		want:  []string{"Delete shop-Cleaner-1A2B3C -> SUCCESS shop-Cleaner-1A2B3C kept"},
		fates: map[string]fate{"web": intact},
	}, {
		name: "a FAILED Update keeps its id, so no Delete follows, and is swapped back",
		run:  func(w *world) { w.tryDeploy(shape{repository: "web", target: "Not A Name"}) },
		want: []string{
			"Update " + webID + " -> FAILED " + webID,
			"Update " + webID + " -> SUCCESS " + webID,
		},
		fates: map[string]fate{"web": intact},
	}, {
		name: "an in-place Update keeps its id though the policy changed, and is swapped back",
		run: func(w *world) {
			w.deployAndFail(shape{repository: "web", deletionPolicy: "Retain", target: "web\n      Revision: 2"})
		},
		want: []string{
			"Update " + webID + " -> SUCCESS " + webID,
			"Update " + webID + " -> SUCCESS " + webID,
		},
		fates: map[string]fate{"web": intact},
	}, {
		name: "after a new id, cleanup deletes the old one",
		run:  func(w *world) { w.deploy(api) },
		want: []string{
			"Update " + webID + " -> SUCCESS " + apiID,
			"Delete " + webID + " -> SUCCESS " + webID + " emptied",
		},
		fates: map[string]fate{"web": gone, "api": intact},
	}, {
		name: "after a new id, a rollback deletes the new one",
		run:  func(w *world) { w.deployAndFail(api) },
		want: []string{
			"Update " + webID + " -> SUCCESS " + apiID,
			"Delete " + apiID + " -> SUCCESS " + apiID + " emptied",
		},
		fates: map[string]fate{"web": intact, "api": gone},
	}, {
		name:   "after a new id, a rollback may swap back first",
		quirks: sandbox.Quirks{SwappedUpdate: true},
		run:    func(w *world) { w.deployAndFail(api) },
		want: []string{
			"Update " + webID + " -> SUCCESS " + apiID,
			"Update " + apiID + " -> SUCCESS " + webID,
			"Delete " + apiID + " -> SUCCESS " + apiID + " emptied",
		},
		fates: map[string]fate{"web": intact, "api": gone},
	}, {
		name: "a renamed logical id is a Create and then a Delete",
		run:  func(w *world) { w.deploy(shape{repository: "web", cleaner: "Janitor"}) },
		want: []string{
			"Create -> SUCCESS " + webID,
			"Delete " + webID + " -> SUCCESS " + webID + " kept",
		},
		fates: map[string]fate{"web": intact},
	}, {
		name: "unreadable records fail neither an Update nor its rollback",
		run: func(w *world) {
			w.Deny("cloudformation:")
			w.deployAndFail(shape{repository: "web", target: "web\n      Revision: 2"})
		},
		want: []string{
			"Update " + webID + " -> SUCCESS " + webID,
			"Update " + webID + " -> SUCCESS " + webID,
		},
		fates: map[string]fate{"web": intact},
	}, {
		name: "a call that is denied fails an Update but not its rollback",
		run: func(w *world) {
			w.Deny("cloudformation:GetTemplate")
			w.tryDeploy(shape{repository: "web", target: "web\n      Revision: 2"})
		},
		want: []string{
			"Update " + webID + " -> FAILED " + webID,
			"Update " + webID + " -> SUCCESS " + webID,
		},
		fates: map[string]fate{"web": intact},
	}, {
		name:  "a forged Delete changes nothing",
		run:   func(w *world) { _, _ = w.Send(w.ctx, deleteRequest(webID)) },
		fates: map[string]fate{"web": intact},
	}} {
		t.Run(test.name, func(t *testing.T) {
			inWorld(t, test.quirks, func(w *world) {
				w.deploy(web)
				test.run(w)
				if diff := cmp.Diff(test.want, w.conversation(1)); diff != "" {
					t.Errorf("conversation (-want +got):\n%s", diff)
				}
				for name, want := range test.fates {
					w.want(name, want)
				}
			})
		})
	}
}

func (w *world) tryDeploy(s shape) {
	w.t.Helper()
	if _, err := w.Deploy(w.ctx, sandbox.Deployment{Stack: stackName, Template: s.template()}); err == nil {
		w.t.Fatal("Deploy() succeeded")
	}
}

func TestCreateSaysWhatToChange(t *testing.T) {
	for target, want := range map[string]string{
		"team/theirs":                     `repository "team/theirs" is not in stack "shop": use !Ref, or tag it stackhand:auto-delete-images=shop`,
		"team/absent":                     `repository "team/absent" does not exist: use !Ref`,
		"elsewhere":                       `repository "elsewhere" is outside the provider's RepositoryPrefix "team/"`,
		sandbox.RepositoryARN("team/web"): "is an ARN or a URI: pass the name",
		sandbox.RepositoryURI("team/web"): "is an ARN or a URI: pass the name",
	} {
		t.Run(target, func(t *testing.T) {
			inWorld(t, sandbox.Quirks{}, func(w *world) {
				w.provide(ecrautodelete.Settings{RepositoryPrefix: "team/"}, 0)
				w.outsider("team/theirs", "other")
				w.outsider("elsewhere", stackName)
				w.tryDeploy(shape{target: target})
				if got := w.Exchanges()[0].Answers[0]; got.Status != cfn.StatusFailed || !strings.Contains(got.Reason, want) {
					t.Errorf("answer = %s %q, want FAILED with %q", got.Status, got.Reason, want)
				}
			})
		})
	}
}

func TestUpdateResolvesBothARNsAndDeletesNothing(t *testing.T) {
	for _, vanished := range [][]string{nil, {"web"}, {"api"}, {"web", "api"}} {
		t.Run(fmt.Sprint("missing ", vanished), func(t *testing.T) {
			inWorld(t, sandbox.Quirks{}, func(w *world) {
				w.deploy(web)
				w.onEvent("UPDATE_IN_PROGRESS", func() {
					for _, name := range vanished {
						w.RemoveRepository(name)
					}
				})
				w.onEvent("UPDATE_COMPLETE", func() {
					want := map[string]string{
						"RepositoryArn":         "arn:aws:ecr:us-east-1:123456789012:repository/api",
						"PreviousRepositoryArn": "arn:aws:ecr:us-east-1:123456789012:repository/web",
						"OnStackDelete":         "delete",
					}
					if diff := cmp.Diff(want, w.lastAnswer().Data); diff != "" || w.Calls("ecr:BatchDeleteImage") > 0 {
						t.Errorf("%d deletions; attributes (-want +got):\n%s", w.Calls("ecr:BatchDeleteImage"), diff)
					}
				})
				w.deploy(api)
				if len(w.Exchanges()) != 3 {
					t.Errorf("conversation = %q, want a Create, an Update and a Delete", w.conversation(0))
				}
			})
		})
	}
}

func TestOnStackDelete(t *testing.T) {
	masked := "Parameters: {Policy: {Type: String, NoEcho: true, Default: Delete}}"
	for _, test := range []struct {
		shape shape
		want  string
	}{
		{shape: web, want: "delete"},
		{shape: shape{target: "theirs"}, want: "delete"},
		{shape: shape{repository: "web", deletionPolicy: "Retain"}, want: "keep"},
		{shape: shape{repository: "web", deletionPolicy: "RetainExceptOnCreate"}, want: "keep"},
		{shape: shape{repository: "web", deletionPolicy: "!Ref Policy", preamble: masked}, want: "unknown"},
	} {
		inWorld(t, sandbox.Quirks{}, func(w *world) {
			w.outsider("theirs", stackName)
			w.deploy(test.shape)
			if got := w.lastAnswer().Data; got["OnStackDelete"] != test.want || got["PreviousRepositoryArn"] != "" {
				t.Errorf("%+v: attributes = %v, want OnStackDelete %s", test.shape, got, test.want)
			}
		})
	}
}

func TestConsentExample(t *testing.T) {
	inWorld(t, sandbox.Quirks{}, func(w *world) {
		w.outsider("web", stackName)
		_, err := w.Deploy(w.ctx, sandbox.Deployment{
			Stack: stackName, Template: examples.Template("ecr-auto-delete-consent.yaml"), Parameters: map[string]string{"RepositoryName": "web"},
		})
		if err != nil {
			t.Fatal(err)
		}
		w.want("web", intact)
		w.destroy()
		w.want("web", emptied)
	})
}
