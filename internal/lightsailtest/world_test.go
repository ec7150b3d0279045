// Package lightsailtest_test tests the puller role, pull access, deployment and
// repair together, since they share one state table and each other's results.
package lightsailtest_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/examples"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/resource/ecrpullaccess"
	"stackhand/internal/resource/lightsaildeployment"
	"stackhand/internal/resource/lightsailpullerrole"
	"stackhand/internal/resource/repair"
	"stackhand/internal/state"
)

const (
	appRole   = "arn:aws:iam::123456789012:role/app"
	batchRole = "arn:aws:iam::123456789012:role/batch"
	// theirs is somebody else's policy.
	theirs = `{"Version": "2008-10-17", "Statement": {"Sid": "Theirs", "Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::123456789012:role/ci"}, "Action": "ecr:PutImage"}}`
)

var (
	imageV1 = sandbox.RepositoryURI("web") + ":v1"
	imageV2 = sandbox.RepositoryURI("web") + ":v2"
)

// world is a sandbox on a fake clock with the functions deployed, and a
// repository "web" that holds v1 and v2.
type world struct {
	*sandbox.Cloud
	t      *testing.T
	ctx    context.Context
	store  *state.Store
	repair *repair.Handler
	// logs is safe to read after Wait.
	logs bytes.Buffer
	log  *slog.Logger
}

// provider holds the provider's parameters.
type provider struct {
	prefix, trusted string
	timeout         time.Duration
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Cloud: sandbox.New(), t: t, ctx: t.Context(), store: state.InMemory()}
		defer w.Wait()
		w.Latency, w.log = 50*time.Millisecond, slog.New(slog.NewJSONHandler(&w.logs, nil))
		// Long enough for many polls, short enough to keep the tests quick.
		w.EditLightsail(func(o *sandbox.LightsailOptions) { o.DeployTime = 40 * time.Second })
		w.provide(provider{})
		w.repository("web")
		test(w)
	})
}

// bothWays runs test with every unsettled fact one way, and then the other.
func bothWays(t *testing.T, test func(w *world)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) { inWorld(t, test) })
	t.Run("quirky", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.Quirks = sandbox.Quirks{SwappedUpdate: true, EventsNameNewIDOnly: true, ListsRemoved: true}
			w.EditLightsail(func(o *sandbox.LightsailOptions) {
				o.NewARNOnReactivation, o.PullerInOwnAccount, o.StableBeforeARN = true, true, true
				o.MissingIsEmptyList, o.OldestFirst, o.AcceptsDeletedPrincipals, o.VagueRefusals = true, true, true, true
			})
			test(w)
		})
	})
}

func (w *world) provide(p provider) {
	cfg, settings := w.Config(), customresource.Settings{Transport: w.Cloud, Log: w.log}
	deploy := func(resourceType string, handler *customresource.Handler) {
		w.Provide(resourceType, sandbox.Function{Handler: handler, Timeout: p.timeout})
	}
	deploy(lightsailpullerrole.Type, lightsailpullerrole.New(cfg, lightsailpullerrole.Settings{Settings: settings, Store: w.store, ServicePrefix: p.prefix}))
	deploy(ecrpullaccess.Type, ecrpullaccess.New(cfg, ecrpullaccess.Settings{Settings: settings, Store: w.store, RepositoryPrefix: p.prefix, TrustedAccounts: p.trusted}))
	deploy(lightsaildeployment.Type, lightsaildeployment.New(cfg, lightsaildeployment.Settings{Settings: settings, ServicePrefix: p.prefix}))
	w.repair = repair.New(cfg, repair.Settings{Log: w.log, Store: w.store, ServicePrefix: p.prefix})
}

// loseTable makes every call to the state table fail.
func (w *world) loseTable() {
	w.Deny("dynamodb:")
	w.store = state.New(w.Config(), "state", false)
	w.provide(provider{})
}

func (w *world) withRepair() { w.ProvideRepair(sandbox.Function{Handler: w.repair}) }

func (w *world) repository(name string) {
	w.t.Helper()
	w.must(w.CreateRepository(name, nil))
	w.PushPlain(name, 2)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// create returns a Create from stack "site", whose properties are formatted JSON.
func create(resourceType, logicalID, format string, args ...any) sandbox.Request {
	return sandbox.Request{RequestType: cfn.RequestCreate, ResourceType: resourceType, Stack: "site", LogicalID: logicalID, Properties: fmt.Sprintf(format, args...)}
}

func deleteOf(req sandbox.Request, physicalID string) sandbox.Request {
	req.RequestType, req.PhysicalID = cfn.RequestDelete, physicalID
	return req
}

func updateOf(old, req sandbox.Request, physicalID string) sandbox.Request {
	req.RequestType, req.PhysicalID, req.OldProperties = cfn.RequestUpdate, physicalID, old.Properties
	return req
}

func rollbackOf(failed, req sandbox.Request, physicalID string) sandbox.Request {
	req.RollingBack = true
	return updateOf(failed, req, physicalID)
}

// cancels delivers an Update whose answer CloudFormation discards.
func (w *world) cancels(req sandbox.Request) {
	w.t.Helper()
	w.Expect(req)
	answer, err := w.Send(w.ctx, req)
	w.answered(answer, err, cfn.StatusSuccess)
	w.EditRecords(req.Stack, func(r *sandbox.Records) {
		r.Events = append(r.Events, sandbox.Event{LogicalID: req.LogicalID, PhysicalID: req.PhysicalID, Status: "UPDATE_FAILED", Time: time.Now()})
	})
}

func (w *world) succeeds(req sandbox.Request, reason ...string) sandbox.Answer {
	w.t.Helper()
	answer, err := w.Ask(w.ctx, req)
	return w.answered(answer, err, cfn.StatusSuccess, reason...)
}

func (w *world) fails(req sandbox.Request, reason ...string) sandbox.Answer {
	w.t.Helper()
	answer, err := w.Ask(w.ctx, req)
	return w.answered(answer, err, cfn.StatusFailed, reason...)
}

func (w *world) answered(answer sandbox.Answer, err error, status cfn.StatusType, reason ...string) sandbox.Answer {
	w.t.Helper()
	if err != nil || answer.Status != status {
		w.t.Errorf("answer = %s %q, %v; want %s", answer.Status, answer.Reason, err, status)
	}
	w.contains(answer.Reason, reason...)
	return answer
}

func (w *world) contains(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q lacks %q", text, part)
		}
	}
}

func want[T comparable](w *world, what string, got, wanted T) {
	w.t.Helper()
	if got != wanted {
		w.t.Errorf("%s = %v, want %v", what, got, wanted)
	}
}

func (w *world) within(limit time.Duration, do func()) {
	w.t.Helper()
	start := time.Now()
	if do(); time.Since(start) > limit {
		w.t.Errorf("took %s, want at most %s", time.Since(start), limit)
	}
}

// writes counts the calls so far that change a policy or a service.
func (w *world) writes() int {
	return w.Calls("ecr:Set") + w.Calls("ecr:Delete") + w.Calls("lightsail:Update") + w.Calls("lightsail:Create")
}

// records returns the state table's records of a kind, as "name data" lines.
func (w *world) records(kind string) (lines []string) {
	w.t.Helper()
	records, err := state.List[json.RawMessage](w.ctx, w.store, kind, "")
	w.must(err)
	for name, data := range records {
		lines = append(lines, name+" "+string(data))
	}
	return lines
}

// granted returns the principals of a resource in stack "site", separated by spaces.
func (w *world) granted(repository, logicalID string) string {
	w.t.Helper()
	doc, err := sharedpolicy.Parse(w.Policy(repository))
	w.must(err)
	return strings.Join(doc.Principals(sharedpolicy.Sid("StackhandPull", sandbox.StackID("site"), logicalID)), " ")
}

// during starts do just before the first call of an action takes effect, and
// holds that call up for a while. It returns a function that waits for do.
func (w *world) during(action string, delay time.Duration, do func()) (wait func()) {
	var (
		started atomic.Bool
		running sync.WaitGroup
	)
	w.Intercept(action, func(context.Context, sandbox.Call) error {
		if !started.Swap(true) {
			running.Go(do)
			time.Sleep(delay)
		}
		return nil
	})
	return func() {
		w.t.Helper()
		running.Wait()
		want(w, action+" was called", started.Load(), true)
	}
}

// deploy deploys stack "site", by default from examples/lightsail.yaml. Parameters are like "Scale=2".
func (w *world) deploy(d sandbox.Deployment, parameters ...string) (map[string]string, error) {
	d.Stack, d.Template, d.Parameters = cmp.Or(d.Stack, "site"), cmp.Or(d.Template, examples.Template("lightsail.yaml")), map[string]string{}
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		d.Parameters[name] = value
	}
	return w.Deploy(w.ctx, d)
}

func (w *world) deploys(template string, parameters ...string) map[string]string {
	w.t.Helper()
	outputs, err := w.deploy(sandbox.Deployment{Template: template}, parameters...)
	w.must(err)
	return outputs
}

// rollsBack deploys an update that fails at its end, and must roll back cleanly.
func (w *world) rollsBack(template string, parameters ...string) {
	w.t.Helper()
	_, err := w.deploy(sandbox.Deployment{Template: template, FailAt: sandbox.AtEnd}, parameters...)
	want(w, "the update's failure", fmt.Sprint(err), sandbox.ErrInjected.Error())
}

func (w *world) destroy(d sandbox.Deletion) {
	w.t.Helper()
	d.Stack = cmp.Or(d.Stack, "site")
	w.must(w.Delete(w.ctx, d))
}

// stackOf returns a template with the resource that each request describes.
func stackOf(resources ...sandbox.Request) string {
	template := "Resources:\n"
	for _, r := range resources {
		template += fmt.Sprintf("  %s: {Type: %q, Properties: {ServiceToken: %q, %s}\n", r.LogicalID, r.ResourceType, sandbox.ServiceToken(r.ResourceType), r.Properties[1:])
	}
	return template
}

// refuse makes every call of an action fail with an error of AWS's.
func (w *world) refuse(action, code, message string) {
	w.Intercept(action, func(context.Context, sandbox.Call) error { return &sandbox.Error{Code: code, Message: message} })
}
