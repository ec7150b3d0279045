package ecrautodelete_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrautodelete"
)

const (
	stackName = "shop"
	// pushed is how many images a repository gets as soon as it is created.
	pushed = 3
)

// world is a sandbox with the function deployed.
type world struct {
	*sandbox.Cloud
	t   *testing.T
	ctx context.Context
}

// inWorld runs test on a fake clock.
func inWorld(t *testing.T, quirks sandbox.Quirks, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, quirks)
		defer w.Wait()
		test(w)
	})
}

func newWorld(t *testing.T, quirks sandbox.Quirks) *world {
	t.Helper()
	w := &world{Cloud: sandbox.New(), t: t, ctx: t.Context()}
	w.Quirks, w.Latency = quirks, 50*time.Millisecond
	w.provide(ecrautodelete.Settings{}, 0)
	w.Watch(func(_ string, e sandbox.Event) {
		if count, exists := w.Images(e.PhysicalID); e.Type == "AWS::ECR::Repository" && exists && count == 0 &&
			(e.Status == "CREATE_COMPLETE" || e.Status == "UPDATE_COMPLETE") {
			w.PushPlain(e.PhysicalID, pushed)
		}
	})
	return w
}

func (w *world) provide(settings ecrautodelete.Settings, timeout time.Duration) {
	settings.Settings = customresource.Settings{Local: settings.Local, Transport: w.Cloud}
	w.Provide(ecrautodelete.Type, sandbox.Function{Handler: ecrautodelete.New(w.Config(), settings), Timeout: timeout})
}

// bothWays runs test with every unsettled fact one way, and then the other.
func bothWays(t *testing.T, test func(w *world)) {
	t.Helper()
	for name, quirks := range map[string]sandbox.Quirks{
		"plain": {},
		"quirky": {
			SwappedUpdate: true, RollbackByReplacePolicy: true,
			ListsRemoved: true, ChangeSetCompletesEarly: true, OffsetPaging: true, RefusesAnyStatus: true,
		},
	} {
		t.Run(name, func(t *testing.T) { inWorld(t, quirks, test) })
	}
}

// shape describes a template.
type shape struct {
	// repository is the name of the stack's repository; "" leaves it out.
	repository                    string
	deletionPolicy, replacePolicy string
	// cleaner is our resource's logical id; "" means Cleaner, and "-" leaves it out.
	cleaner string
	// target is the repository that it names, if not the stack's own.
	target   string
	preamble string
}

func (s shape) template() string {
	var b strings.Builder
	b.WriteString(s.preamble + "\nResources:\n  Anchor: {Type: AWS::ECR::Repository, Properties: {RepositoryName: anchor, EmptyOnDelete: true}}\n")
	if s.repository != "" {
		fmt.Fprintf(&b, "  Repo:\n    Type: AWS::ECR::Repository\n    Properties: {RepositoryName: %s}\n", s.repository)
		if s.deletionPolicy != "" {
			fmt.Fprintf(&b, "    DeletionPolicy: %s\n", s.deletionPolicy)
		}
		if s.replacePolicy != "" {
			fmt.Fprintf(&b, "    UpdateReplacePolicy: %s\n", s.replacePolicy)
		}
	}
	if s.cleaner == "" {
		s.cleaner = "Cleaner"
	}
	if s.target == "" {
		s.target = "!Ref Repo"
	}
	if s.cleaner != "-" {
		fmt.Fprintf(&b, "  %s:\n    Type: %s\n    Properties:\n      ServiceToken: !ImportValue stackhand-ECRAutoDeleteImages\n      RepositoryName: %s\n",
			s.cleaner, ecrautodelete.Type, s.target)
	}
	return b.String()
}

func (w *world) deploy(s shape) {
	w.t.Helper()
	w.deployWith(s, sandbox.Deployment{})
}

func (w *world) deployAndFail(s shape) {
	w.t.Helper()
	w.deployWith(s, sandbox.Deployment{FailAt: sandbox.AtEnd})
}

func (w *world) deployWith(s shape, d sandbox.Deployment) {
	w.t.Helper()
	d.Stack, d.Template = stackName, s.template()
	_, err := w.Deploy(w.ctx, d)
	if d.FailAt == "" && err != nil || d.FailAt != "" && fmt.Sprint(err) != sandbox.ErrInjected.Error() {
		w.t.Fatalf("Deploy() = %v", err)
	}
}

func (w *world) destroy() {
	w.t.Helper()
	if err := w.Delete(w.ctx, sandbox.Deletion{Stack: stackName}); err != nil {
		w.t.Fatalf("Delete() = %v", err)
	}
}

// outsider creates a repository with images, outside the stack.
func (w *world) outsider(name, consentsTo string) {
	w.t.Helper()
	if err := w.CreateRepository(name, map[string]string{"stackhand:auto-delete-images": consentsTo}); err != nil {
		w.t.Fatal(err)
	}
	w.PushPlain(name, pushed)
}

// fate is what became of a repository.
type fate string

const (
	gone    fate = "gone"
	intact  fate = "intact"
	emptied fate = "emptied"
)

func (w *world) want(name string, want fate) {
	w.t.Helper()
	count, exists := w.Images(name)
	got := map[int]fate{0: emptied, pushed: intact}[count]
	if !exists {
		got = gone
	}
	if got != want {
		w.t.Errorf("repository %s is %s with %d images, want %s; last answer: %+v", name, got, count, want, w.lastAnswer())
	}
}

func (w *world) lastAnswer() sandbox.Answer {
	all := w.Exchanges()
	if len(all) == 0 || len(all[len(all)-1].Answers) == 0 {
		return sandbox.Answer{}
	}
	return all[len(all)-1].Answers[0]
}

func (w *world) wantLast(status cfn.StatusType, reason string) {
	w.t.Helper()
	if got := w.lastAnswer(); got.Status != status || !strings.Contains(got.Reason, reason) {
		w.t.Errorf("last answer = %s %q, want %s with %q", got.Status, got.Reason, status, reason)
	}
}

// onEvent calls do whenever our resource enters a status.
func (w *world) onEvent(status string, do func()) {
	w.Watch(func(_ string, e sandbox.Event) {
		if e.LogicalID == "Cleaner" && e.Status == status {
			do()
		}
	})
}
