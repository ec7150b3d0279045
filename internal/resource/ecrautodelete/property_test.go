package ecrautodelete_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"pgregory.net/rapid"

	"stackhand/internal/dev/sandbox"
)

func TestMain(m *testing.M) {
	// Defaults only: -rapid.seed and -rapid.checks on the command line still win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// step is one thing that happens to the stack.
type step struct {
	Shape      shape
	Deployment sandbox.Deployment
	// Destroy deletes the stack instead of deploying Shape.
	Destroy bool
	// Vanish is a repository that is deleted by hand first.
	Vanish string
	// Echoes picks earlier requests to deliver again, one at each stack event.
	Echoes []int
}

func drawStep(t *rapid.T) step {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	s := step{
		Shape: shape{
			repository:     pick("repository", "web", "api", "web", "api", "third", ""),
			deletionPolicy: pick("deletionPolicy", "", "", "Delete", "Retain", "RetainExceptOnCreate"),
			replacePolicy:  pick("replacePolicy", "", "", "Delete", "Retain"),
			cleaner:        pick("cleaner", "", "", "", "", "Janitor", "-"),
		},
		Deployment: sandbox.Deployment{
			ChangeSet:            rapid.Bool().Draw(t, "changeSet"),
			RetainExceptOnCreate: rapid.IntRange(0, 5).Draw(t, "retainExceptOnCreate") == 5,
			FailAt:               pick("failAt", "", "", "", sandbox.AtEnd, sandbox.AtEnd, "Cleaner", "Repo"),
		},
		Destroy: rapid.IntRange(0, 6).Draw(t, "destroy") == 6,
		Vanish:  pick("vanish", "", "", "", "", "", "web", "api"),
		Echoes:  rapid.SliceOfN(rapid.IntRange(-20, 20), 0, 14).Draw(t, "echoes"),
	}
	if s.Shape.repository == "" {
		s.Shape.target = pick("target", "web", "api")
	}
	return s
}

// Whatever happens to the stack, a repository that survives has lost no image,
// and every delivery of a request gets exactly one timely answer.
func TestRandomHistories(t *testing.T) {
	emptiedSome := false
	rapid.Check(t, func(rt *rapid.T) {
		flip := func(label string) bool { return rapid.Bool().Draw(rt, label) }
		quirks := sandbox.Quirks{
			SwappedUpdate: flip("swapped"), RollbackByReplacePolicy: flip("byReplace"),
			ListsRemoved: flip("listsRemoved"), ChangeSetCompletesEarly: flip("completesEarly"), OffsetPaging: flip("offset"),
		}
		steps := rapid.SliceOfN(rapid.Custom(drawStep), 2, 8).Draw(rt, "steps")
		var broken error
		inWorld(t, quirks, func(w *world) {
			w.Pace = time.Second
			broken = play(w, steps)
			emptiedSome = emptiedSome || w.Calls("ecr:BatchDeleteImage") > 0
		})
		if broken != nil {
			rt.Fatal(broken)
		}
	})
	if !emptiedSome {
		t.Error("no history deleted an image, so the invariant was never at stake")
	}
}

func play(w *world, steps []step) error {
	var echoes []int
	w.Watch(func(string, sandbox.Event) {
		if len(echoes) == 0 {
			return
		}
		echo, earlier := echoes[0], w.Exchanges()
		echoes = echoes[1:]
		if echo >= 0 && len(earlier) > 0 {
			_ = w.Deliver(&earlier[echo%len(earlier)]) // the answers are compared below
		}
	})

	for i, s := range steps {
		echoes = s.Echoes
		w.RemoveRepository(s.Vanish)
		// Deployments may fail by design, or because a retained repository is in the way.
		var err error
		s.Deployment.Stack, s.Deployment.Template = stackName, s.Shape.template()
		if s.Destroy {
			err = w.Delete(w.ctx, sandbox.Deletion{Stack: stackName})
		} else {
			_, _ = w.Deploy(w.ctx, s.Deployment)
		}
		w.Wait()
		time.Sleep(time.Minute)
		for _, name := range []string{"web", "api", "third"} {
			if count, exists := w.Images(name); exists && count != pushed {
				return fmt.Errorf("after step %d, %s survives with %d of its %d images", i, name, count, pushed)
			}
		}
		if err != nil {
			break // a stack whose deletion failed cannot be updated
		}
	}

	for _, x := range w.Exchanges() {
		if len(x.Answers) == 0 || slices.ContainsFunc(x.Answers, func(a sandbox.Answer) bool { return a.Status != x.Answers[0].Status }) || x.Took > 30*time.Second {
			return fmt.Errorf("%+v got %d answers, the first after %s", x.Request, len(x.Answers), x.Took)
		}
		if a := x.Answers[0]; a.Status == cfn.StatusFailed && x.Request.RequestType != cfn.RequestCreate && !notAwaited(a) {
			return fmt.Errorf("%+v failed, which could wedge a stack: %s", x.Request, a.Reason)
		}
	}
	return nil
}
