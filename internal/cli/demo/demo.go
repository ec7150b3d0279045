// Package demo runs the real handlers through the example stacks in the
// sandbox, and tells what happens. It uses no network.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"stackhand/internal/dev/sandbox"
)

// Run tells every story, and fails if any outcome is not the right one.
func Run(ctx context.Context, out io.Writer) error {
	n := &narrator{out: out}
	for _, story := range []func(context.Context, *narrator){autoDelete, lightsail} {
		story(ctx, n)
	}
	if err := errors.Join(n.wrong...); err != nil {
		return err
	}
	n.say("\nAll %d outcomes were right. This ran against a local stand-in, not AWS.", n.checked)
	return nil
}

// narrator prints a story and keeps its score.
type narrator struct {
	mu      sync.Mutex
	out     io.Writer
	steps   int
	checked int
	wrong   []error
}

func (n *narrator) say(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, _ = fmt.Fprintf(n.out, format+"\n", args...) // a closed pipe only ends the telling
}

// begin starts a story in an empty account, whose stack events are printed.
func (n *narrator) begin(title string) *sandbox.Cloud {
	if n.steps > 0 {
		n.say("")
	}
	n.say("%s\n%s", title, strings.Repeat("=", len(title)))
	cloud := sandbox.New()
	cloud.Watch(func(stack string, e sandbox.Event) {
		switch {
		case e.PhysicalID == sandbox.StackID(stack):
			n.say("   %-20s %s", "stack "+stack, e.Status)
		case !strings.HasSuffix(e.Status, "_IN_PROGRESS"):
			n.say("%s", strings.TrimRight(fmt.Sprintf("     %-18s %-16s %s", e.LogicalID, e.Status, detail(cloud, e)), " "))
		}
	})
	return cloud
}

// detail is the most telling thing about an event: its reason, what a custom
// resource answered, or which resource it is about.
func detail(cloud *sandbox.Cloud, e sandbox.Event) string {
	if e.Reason != "" {
		return e.Reason
	}
	if !strings.HasPrefix(e.Type, "Custom::") {
		return e.PhysicalID
	}
	exchanges := cloud.Exchanges()
	if last := exchanges[len(exchanges)-1]; last.Request.LogicalID == e.LogicalID && last.Answers[0].PhysicalID == e.PhysicalID {
		return last.Answers[0].Reason
	}
	return ""
}

func (n *narrator) step(title string) {
	n.steps++
	n.say("\n%d. %s", n.steps, title)
}

// check prints what was observed, and counts it as wrong unless it is what was wanted.
func (n *narrator) check(subject, got, want string) {
	n.checked++
	if got == want {
		n.say("   ok: %s %s", subject, got)
		return
	}
	n.say("   WRONG: %s %s (expected: %s)", subject, got, want)
	n.wrong = append(n.wrong, fmt.Errorf("step %d: %s %s (expected: %s)", n.steps, subject, got, want))
}

// must counts an unexpected failure as a wrong outcome.
func (n *narrator) must(err error) {
	if err != nil {
		n.check("the operation", "failed: "+err.Error(), "success")
	}
}
