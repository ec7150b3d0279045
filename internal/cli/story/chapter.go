package story

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"stackhand/internal/base/wait"
)

// chapter is one part of the story, with stacks of its own. After its first
// error, its methods do nothing, so that a plot reads as a list of steps.
type chapter struct {
	*Story
	number, steps int
	out           io.Writer
	err           error

	outcomes     []Outcome
	observations []Verdict
	// These did not exist when the chapter took their names, so it may delete them.
	stacks       []*stack
	repositories []string
	service      string
	// left is what it could not delete.
	left []Leftover
}

// plot is a chapter's steps.
type plot func(context.Context, *chapter)

func (c *chapter) run(ctx context.Context, steps plot) {
	if ctx.Err() != nil {
		return
	}
	steps(ctx, c)
	if err := c.err; err != nil && ctx.Err() == nil {
		c.err = nil
		c.check("the step", "failed: "+err.Error(), "succeeded")
	}
	c.cleanUp(context.WithoutCancel(ctx))
	say(c.out, "")
}

// do runs one action, unless an earlier one has failed.
func (c *chapter) do(action func() error) {
	if c.err == nil {
		c.err = action()
	}
}

func (c *chapter) begin(title string) { say(c.out, "%s\n%s", title, strings.Repeat("=", len(title))) }

func (c *chapter) step(title string) {
	if c.err == nil {
		c.steps++
		say(c.out, "\n%d.%d %s", c.number, c.steps, title)
	}
}

// check prints what happened, and counts it as wrong unless it is what was wanted.
func (c *chapter) check(subject, got, want string) {
	if c.err != nil {
		return
	}
	outcome := Outcome{Step: fmt.Sprintf("%d.%d", c.number, c.steps), Subject: subject, Got: got, Want: want, Right: got == want}
	if c.outcomes = append(c.outcomes, outcome); outcome.Right {
		say(c.out, "   ok: %s", outcome)
	} else {
		say(c.out, "   WRONG: %s", outcome)
	}
}

// observe records whether an assumption held this time. The rest of the arguments say what was seen if it did not.
// It counts after an error too, since a wrong assumption may be what caused that.
func (c *chapter) observe(a Assumption, held bool, format string, args ...any) {
	verdict := Verdict{Assumption: a, Status: Held}
	if !held {
		verdict.Status, verdict.Detail = Failed, fmt.Sprintf(format, args...)
		say(c.out, "   ASSUMPTION FAILED: %s: %s", a.ID, verdict.Detail)
	}
	c.observations = append(c.observations, verdict)
}

// skip says why an assumption could not be checked.
func (c *chapter) skip(a Assumption, why string) {
	c.observations = append(c.observations, Verdict{Assumption: a, Status: NotChecked, Detail: why})
}

func (c *chapter) until(ctx context.Context, what string, limit time.Duration, check func(context.Context) (bool, error)) error {
	return wait.For{What: what, Every: c.Poll, Limit: limit}.Until(ctx, check)
}

func taken(kind, name string) error {
	return fmt.Errorf("%s %s already exists, and is not this run's to touch", kind, name)
}
