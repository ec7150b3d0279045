package ecstaskaccess_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecstaskaccess"
	"stackhand/internal/state"
)

const (
	stackName  = "shop"
	policyName = "stackhand-task-access-shop-835c1de1"
)

// task is a task definition.
type task struct {
	// Role is the execution role. Empty means "execution".
	Role       string
	Parameters []string
	Secrets    []string
	// TaskRole, if set, mounts an access point.
	TaskRole string
	Tag      int
}

// needs lists the task's access, as access does, without the code under test.
func (t task) needs() (lines []string) {
	for _, name := range t.Parameters {
		lines = append(lines, t.role()+" ssm:GetParameters arn:aws:ssm"+regional+"parameter"+name)
		if strings.Contains(name, "secure") {
			lines = append(lines, t.role()+" kms:Decrypt "+keyARN)
		}
	}
	for _, name := range t.Secrets {
		lines = append(lines, t.role()+" secretsmanager:GetSecretValue arn:aws:secretsmanager"+regional+"secret:"+name+"-Ab12Cd")
	}
	if t.TaskRole != "" {
		lines = append(lines, t.TaskRole+" elasticfilesystem:ClientMount arn:aws:elasticfilesystem"+regional+"file-system/fs-1")
	}
	return lines
}

func (t task) role() string { return cmp.Or(t.Role, "execution") }

func reading(names ...string) task { return task{Parameters: names} }

// large has n parameters with names of a realistic length. Only the first depends on version.
func large(n, version int) task {
	t := reading(fmt.Sprintf("/production/checkout/secure/TOKEN_V%03d", version))
	for i := 1; i < n; i++ {
		t.Parameters = append(t.Parameters, fmt.Sprintf("/production/checkout/service/SETTING_%03d", i))
	}
	return t
}

// world is a sandbox with the function deployed.
type world struct {
	*sandbox.Cloud
	*account
	t     rapid.TB
	ctx   context.Context
	store *state.Store
	// revision is the Revision of every resource.
	revision int
	arns     map[string]string
}

func newWorld(t rapid.TB) *world {
	w := &world{
		Cloud: sandbox.New(), t: t, ctx: context.Background(), store: state.InMemory(), arns: map[string]string{},
		account: &account{roles: map[string]*role{}, definitions: map[string]string{}},
	}
	w.Latency = 50 * time.Millisecond
	for _, name := range []string{"execution", "task", "other"} {
		w.roles[name] = &role{policies: map[string]string{}}
	}
	w.Mount("iam", http.HandlerFunc(w.serveIAM))
	for _, service := range []string{"ecs", "ssm", "secretsmanager", "kms", "elasticfilesystem"} {
		w.Mount(service, http.HandlerFunc(w.serveLookups))
	}
	w.provide(ecstaskaccess.Settings{}, 0)
	return w
}

func (w *world) provide(settings ecstaskaccess.Settings, timeout time.Duration) {
	settings.Transport, settings.Store = w.Cloud, w.store
	w.Provide(ecstaskaccess.Type, sandbox.Function{Handler: ecstaskaccess.New(w.Config(), settings), Timeout: timeout})
}

// inWorld runs test on a fake clock.
func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		defer w.Wait()
		test(w)
	})
}

// register returns the task's ARN, which is the same for the same task.
func (w *world) register(t task) string {
	var secrets []string
	for _, name := range t.Parameters {
		secrets = append(secrets, fmt.Sprintf(`{"name": "P", "valueFrom": %q}`, name))
	}
	for _, name := range t.Secrets {
		secrets = append(secrets, fmt.Sprintf(`{"name": "S", "valueFrom": "arn:aws:secretsmanager%ssecret:%s"}`, regional, name))
	}
	fields := fmt.Sprintf(`"executionRoleArn": %q, "containerDefinitions": [{"name": "web", "image": "nginx:%d", "secrets": [%s]}]`, t.role(), t.Tag, strings.Join(secrets, ","))
	if t.TaskRole != "" {
		fields += `, "taskRoleArn": "arn:aws:iam::` + sandbox.Account + `:role/ecs/` + t.TaskRole + `", "volumes": [{"name": "v", "efsVolumeConfiguration":
			{"fileSystemId": "fs-1", "transitEncryption": "ENABLED", "authorizationConfig": {"accessPointId": "fsap-1", "iam": "ENABLED"}}}]`
	}
	return w.registerFields(fields)
}

func (w *world) registerFields(fields string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.arns[fields] == "" {
		w.arns[fields] = fmt.Sprintf("arn:aws:ecs%stask-definition/web:%d", regional, len(w.arns)+1)
		w.definitions[w.arns[fields]] = fields
	}
	return w.arns[fields]
}

// resources maps logical ids to their tasks.
type resources = map[string]task

func (w *world) try(d sandbox.Deployment, all resources) error {
	d.Stack, d.Template = cmp.Or(d.Stack, stackName), "Resources:\n"
	for _, name := range slices.Sorted(maps.Keys(all)) {
		d.Template += fmt.Sprintf("  %s: {Type: %q, Properties: {ServiceToken: !ImportValue stackhand-ECSTaskAccess, TaskDefinitionArn: %q, Revision: r%d}}\n",
			name, ecstaskaccess.Type, w.register(all[name]), w.revision)
	}
	_, err := w.Deploy(w.ctx, d)
	return err
}

func (w *world) deploy(t task) {
	w.t.Helper()
	w.must(w.try(sandbox.Deployment{}, resources{"Access": t}))
}

// refused deploys a task that must fail, and checks that the rollback does not.
func (w *world) refused(t task, reasons ...string) {
	w.t.Helper()
	err := w.try(sandbox.Deployment{}, resources{"Access": t})
	for _, reason := range reasons {
		if err == nil || !strings.Contains(err.Error(), reason) {
			w.t.Fatalf("error = %v, want %q", err, reason)
		}
	}
	w.wantRolledBack(stackName)
}

func (w *world) wantRolledBack(stack string) {
	w.t.Helper()
	var status string
	w.EditRecords(stack, func(r *sandbox.Records) { status = string(r.Status) })
	if !strings.HasSuffix(status, "ROLLBACK_COMPLETE") {
		w.t.Fatalf("the stack is %s: %s", status, w.last().Reason)
	}
}

func (w *world) destroy() {
	w.t.Helper()
	w.must(w.Delete(w.ctx, sandbox.Deletion{Stack: stackName}))
	w.wantNothing()
}

func (w *world) wantNothing() {
	w.t.Helper()
	for name, r := range w.roles {
		for policy, text := range r.policies {
			if strings.HasPrefix(policy, "stackhand") {
				w.t.Fatalf("role %s still has %s: %s", name, policy, text)
			}
		}
	}
	if records, err := state.List[json.RawMessage](w.ctx, w.store, "task-access", ""); err != nil || len(records) > 0 {
		w.t.Fatalf("the state table still has %s (%v)", records, err)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) last() sandbox.Answer {
	all := w.Exchanges()
	return all[len(all)-1].Answers[0]
}

func (w *world) writes() int { return w.Calls("iam:Put") + w.Calls("iam:Delete") }

// on runs do at each event of that status, of a resource or of the stack.
func (w *world) on(status string, do func()) {
	w.Watch(func(_ string, e sandbox.Event) {
		if e.Status == status {
			do()
		}
	})
}

// access lists "ROLE ACTION RESOURCE" for everything that the roles allow.
func (w *world) access() (lines []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, r := range w.roles {
		for _, text := range r.policies {
			var policy struct {
				Statement []struct{ Action, Resource []string }
			}
			if err := json.Unmarshal([]byte(text), &policy); err != nil {
				w.t.Errorf("role %s has the policy %s: %v", name, text, err)
			}
			for _, s := range policy.Statement {
				for _, action := range s.Action {
					for _, resource := range s.Resource {
						lines = append(lines, name+" "+action+" "+resource)
					}
				}
			}
		}
	}
	return set(lines)
}

func set(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

func needs(tasks ...task) (lines []string) {
	for _, t := range tasks {
		lines = append(lines, t.needs()...)
	}
	return set(lines)
}

// wantExactly checks that the roles allow what the tasks need, and no more.
func (w *world) wantExactly(tasks ...task) {
	w.t.Helper()
	if diff := gocmp.Diff(needs(tasks...), w.access()); diff != "" {
		w.t.Errorf("access (-want +got):\n%s", diff)
	}
}
