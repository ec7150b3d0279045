package lightsailtest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/examples"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/lightsaildeployment"
)

const deploymentID = "lightsail-deployment:web"

// deployment takes the JSON of further members of the container.
func deployment(image, revision, members string) sandbox.Request {
	return create(lightsaildeployment.Type, "Deployment", `{"ServiceName": "web", "Revision": %q,
		"Containers": [{"ContainerName": "app", "Image": %q, "Ports": [{"Port": "80", "Protocol": "http"}]%s}],
		"PublicEndpoint": {"ContainerName": "app", "ContainerPort": "80"}}`, revision, image, members)
}

// readyToDeploy creates service "web", able to pull from repository "web".
func (w *world) readyToDeploy() {
	w.CreateService("web")
	w.SetPolicy("web", fmt.Sprintf(`{"Statement": {"Effect": "Allow", "Principal": {"AWS": %q}, "Action": ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]}}`, w.SwitchPuller("web", true)))
}

func (w *world) wantRunning(service string, version int, image string) {
	w.t.Helper()
	s := w.Service(service)
	want(w, "the service", fmt.Sprint(s.State, s.Version, s.Images), fmt.Sprint("RUNNING", version, []string{image}))
}

func TestExampleRunsInOneDeploy(t *testing.T) {
	bothWays(t, func(w *world) {
		defer w.withTheirs()()
		outputs := w.deploys("")
		w.wantRunning("web", 1, imageV1)
		want(w, "the outputs", fmt.Sprint(outputs), "map[Url:https://web.sandbox.us-east-1.cs.amazonlightsail.com/ Version:1]")
		w.rollsBack("", "ImageTag=v2")
		w.wantRunning("web", 3, imageV1)
		w.destroy(sandbox.Deletion{})
		want(w, "puller records", len(w.records("puller-role")), 0)
	})
}

func TestExampleFromNothing(t *testing.T) {
	bothWays(t, func(w *world) {
		w.withRepair()
		template := examples.Template("lightsail-from-nothing.yaml")
		uri := w.deploys(template)["RepositoryUri"]
		_, err := w.deploy(sandbox.Deployment{Template: template}, "ImageTag=v1")
		w.contains(fmt.Sprint(err), `repository "app" has no active image "v1"`, "examples/lightsail-from-nothing.yaml", `"Renaming a repository" in docs/lightsail-deployment.md`)

		w.PushPlain("app", 1)
		want(w, "Url", w.deploys(template, "ImageTag=v1")["Url"], w.Service("app").URL)
		w.wantRunning("app", 1, uri+":v1")
		w.destroy(sandbox.Deletion{})
	})
}

func TestRenamingARepositoryUnderARunningService(t *testing.T) {
	bothWays(t, func(w *world) {
		w.deploys("")
		w.must(w.CreateRepository("store", nil))
		_, err := w.deploy(sandbox.Deployment{}, "RepositoryName=store")
		w.contains(fmt.Sprint(err), "Renaming a repository")
		w.wantRunning("web", 1, imageV1)
		want(w, "it can pull, and store's policy", fmt.Sprint(w.CanPull("web", imageV1), w.Policy("store")), "true")

		// The recipe: copy the image first, then move the grant and the deployment.
		w.PushPlain("store", 1)
		w.deploys("", "RepositoryName=store")
		w.wantRunning("web", 2, sandbox.RepositoryURI("store")+":v1")
		want(w, "the old policy", w.Policy("web"), "")
	})
}

func TestDeploymentStartsOnlyWhatIsNotRunning(t *testing.T) {
	bothWays(t, func(w *world) {
		w.readyToDeploy()
		first, revised := deployment(imageV1, "a", ""), deployment(imageV1, "b", "")
		// A duplicate of the event finds the deployment activating.
		wait := w.during("lightsail:CreateContainer", 0, func() {
			answer, err := w.Send(w.ctx, first)
			want(w, "the duplicate's Version", w.answered(answer, err, cfn.StatusSuccess).Data["Version"], "1")
		})
		w.within(42*time.Second, func() { want(w, "the id", w.succeeds(first).PhysicalID, "lightsail-deployment:web") }) // it takes 40
		wait()
		w.succeeds(updateOf(first, first, deploymentID))
		w.succeeds(rollbackOf(revised, first, deploymentID))
		w.succeeds(deleteOf(first, deploymentID))
		want(w, "deployments", w.writes(), 1)

		w.provide(provider{timeout: 15 * time.Second})
		want(w, "Version, after hops", w.succeeds(updateOf(first, revised, deploymentID)).Data["Version"], "2")
		w.succeeds(updateOf(revised, deployment(imageV1, "b", `, "Environment": [{"Variable": "A", "Value": "b"}]`), deploymentID))
		w.wantRunning("web", 3, imageV1)
		want(w, "deployments", w.writes(), 3)
	})
}

func TestDeploymentFailsBeforeDeploying(t *testing.T) {
	tests := map[string]struct {
		image   string
		arrange func(w *world)
		waits   time.Duration
	}{
		`has no active image "latest"`:         {image: sandbox.RepositoryURI("web")},
		`has no active image "sha256:abc"`:     {image: imageV1 + "@sha256:abc"},
		`has no active image "old"`:            {image: sandbox.RepositoryURI("web") + ":old", arrange: func(w *world) { w.Push("web", sandbox.Image{Tags: []string{"old"}, Archived: true}) }},
		`repository "nowhere" does not exist`:  {image: sandbox.RepositoryURI("nowhere")},
		"the repository is in eu-west-1":       {image: strings.Replace(imageV1, "us-east-1", "eu-west-1", 1)},
		"outside the provider's ServicePrefix": {image: imageV1, arrange: func(w *world) { w.provide(provider{prefix: "team-"}) }},
		"cloudformation:DescribeStackEvents":   {image: imageV1, arrange: func(w *world) { w.Deny("cloudformation:") }},
		`the puller role of "web" is off`:      {image: imageV1, arrange: func(w *world) { w.SwitchPuller("web", false) }, waits: 5 * time.Minute},
		"depend on a Custom::ECRPullAccess":    {image: imageV1, arrange: func(w *world) { w.SetPolicy("web", theirs) }, waits: 5 * time.Minute},
	}
	for reason, test := range tests {
		t.Run(reason, func(t *testing.T) {
			inWorld(t, func(w *world) {
				if w.readyToDeploy(); test.arrange != nil {
					test.arrange(w)
				}
				req := deployment(test.image, "", "")
				w.within(test.waits+2*time.Second, func() { w.fails(updateOf(req, req, deploymentID), reason) })
				want(w, "deployments", w.writes(), 0)
			})
		})
	}
}

func TestAnImageOnItsWayBackFromTheArchiveIsNotDeployed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.readyToDeploy()
		w.Mount("ecr", http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(reply, `{"imageDetails": [{"imageTags": ["v1"], "imageStatus": "ACTIVATING"}]}`)
		}))
		w.fails(deployment(imageV1, "", ""), `has no active image "v1"`)
	})
}

func TestAPublicImageNeedsNoRole(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		w.OccupyService("web", "UPDATING", "", time.Minute)
		w.succeeds(deployment("nginx:latest", "", ""))
		w.wantRunning("web", 1, "nginx:latest")
	})
}

func TestRollbackToAVersionWhoseImageHasExpired(t *testing.T) {
	expire := func(w *world) {
		policy := w.Policy("web")
		w.RemoveRepository("web")
		w.must(w.CreateRepository("web", nil))
		w.SetPolicy("web", policy)
		w.Push("web", sandbox.Image{Tags: []string{"v2"}})
	}
	t.Run("it is still running", func(t *testing.T) {
		bothWays(t, func(w *world) {
			w.deploys("")
			expire(w)
			w.Crash(imageV2, "panic")
			_, err := w.deploy(sandbox.Deployment{}, "ImageTag=v2")
			want(w, "the rollback failed: "+fmt.Sprint(err), err == nil || strings.Contains(err.Error(), "rolling back"), false)
			w.wantRunning("web", 1, imageV1)
		})
	})
	t.Run("it has been replaced", func(t *testing.T) {
		bothWays(t, func(w *world) {
			w.deploys("")
			expire(w)
			w.rollsBack("", "ImageTag=v2")
			w.wantRunning("web", 2, imageV2)
			w.Wait()
			w.contains(w.logs.String(), "warning: the earlier deployment was not put back")
		})
	})
}

func TestRollbackOutwaitsTheCancelledDeployment(t *testing.T) {
	inWorld(t, func(w *world) {
		w.readyToDeploy()
		before, after := deployment(imageV1, "", ""), deployment(imageV2, "", "")
		w.succeeds(before)
		wait := w.during("lightsail:CreateContainer", 0, func() { w.succeeds(rollbackOf(after, before, deploymentID)) })
		w.Expect(updateOf(before, after, deploymentID))
		_, err := w.Send(w.ctx, updateOf(before, after, deploymentID))
		w.must(err)
		wait()
		w.wantRunning("web", 3, imageV1)
	})
}

func TestAFailedDeploymentGivesItsLogAndCauses(t *testing.T) {
	bothWays(t, func(w *world) {
		w.readyToDeploy()
		w.provide(provider{timeout: 15 * time.Second})
		lines := []string{"the first line"}
		for range 250 {
			lines = append(lines, strings.Repeat("noise ", 200))
		}
		w.Crash(imageV1, append(lines, "panic: no database")...)
		answer := w.fails(deployment(imageV1, "", ""), `deployment 1 of "web" failed`, `Likely causes: "app" does not pass the health check of / on port 80`,
			"linux/amd64", "panic: no database | [deployment:1] Took too long")
		want(w, "the reason has the first line", strings.Contains(answer.Reason, "the first line"), false)
		want(w, "deployments", w.writes(), 1)

		w.Deny("lightsail:GetContainerLog")
		w.fails(deployment(imageV1, "", ""), `deployment 2 of "web" failed`, "cannot be read: lightsail:GetContainerLog")
	})
}

func TestNoEnvironmentValueLeaks(t *testing.T) {
	const environment = `, "Environment": [{"Variable": "URL", "Value": "postgres://app:hunter2@db/shop"}, {"Variable": "PIN", "Value": "42"},
		{"Variable": "KEY", "Value": "hunter3\nhunter4 \"x\""}, {"Variable": "EMPTY", "Value": ""}, {"Variable": "AMP", "Value": "hunter7&<"},
		{"Variable": "RAW", "Value": "db://a:hunter%ff@b"}]`
	inWorld(t, func(w *world) {
		w.readyToDeploy()
		w.succeeds(deployment(imageV2, "", `, "Environment": [{"Variable": "OLD", "Value": "hunter5"}]`))
		w.Crash(imageV1, "dial postgres://app:hunter2@db/shop", "bad password hunter2", "pin 42, not 1420", "hunter3", `hunter4 "x"`,
			`{"key":"hunter3\nhunter4 \"x\""}`, "?k=hunter3%0Ahunter4+%22x%22", "hunter5", `{"key":"hunter7\u0026\u003c"}`, strings.Repeat("-", 294)+"hunter2")
		w.fails(deployment(imageV1, "", environment), "dial ${URL}", "pin ${PIN}, not 1420")

		for _, malformed := range []string{`["URL=hunter6"]`, `{"URL": "hunter6"}`, `[{"Value": "hunter6"}]`, `[{"Variable": "A", "Value": ["hunter6"]}]`,
			`[{"Variable": "A", "Value": {"b": "hunter6"}}]`, `[{"Variable": "A", "Value": "{{resolve:secretsmanager:hunter6}}"}]`} {
			w.fails(deployment(imageV1, "", `, "Environment": `+malformed), "invalid properties")
		}
		w.refuse("lightsail:CreateContainer", "InvalidInputException", "bad value hunter3")
		w.fails(deployment(imageV1, "", environment), "bad value ${KEY}")

		w.Wait()
		told := w.logs.String()
		for _, x := range w.Exchanges() {
			told += x.Answers[0].Reason
		}
		want(w, "a value is in "+told, strings.Contains(told, "hunter"), false)
	})
}

func TestDeploymentReportsEveryBadProperty(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fails(create(lightsaildeployment.Type, "Deployment", `{"ServiceName": "Web", "PublicEndpoint": {"ContainerName": "a", "ContainerPort": 81},
			"Containers": [{"ContainerName": "a", "Image": "x", "Ports": [{"Port": 65536, "Protocol": "TCP"}, {"Port": 65535, "Protocol": "FTP"}]}, {"ContainerName": "a"}]}`),
			"not a container service's name", "Containers[0] Ports[0]", "Containers[0] Ports[1]", "Containers[1] needs a ContainerName of its own",
			"Containers[1] needs an Image", "PublicEndpoint names port 81")
	})
}
