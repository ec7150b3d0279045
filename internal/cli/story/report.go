package story

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Report is how a story went.
type Report struct {
	Account     string     `json:"account"`
	Region      string     `json:"region"`
	Version     string     `json:"version"`
	Passed      bool       `json:"passed"`
	Interrupted bool       `json:"interrupted"`
	Outcomes    []Outcome  `json:"outcomes"`
	Assumptions []Verdict  `json:"assumptions"`
	Left        []Leftover `json:"left"`
}

// Outcome is one thing that the provider should have brought about.
type Outcome struct {
	Step    string `json:"step"`
	Subject string `json:"subject"`
	Got     string `json:"got"`
	Want    string `json:"want"`
	Right   bool   `json:"right"`
}

func (o Outcome) String() string {
	if o.Right {
		return o.Subject + " " + o.Got
	}
	return fmt.Sprintf("%s %s (expected: %s)", o.Subject, o.Got, o.Want)
}

// Status is what became of an assumption.
type Status string

// One failure outweighs any number of times that an assumption held.
const (
	NotChecked Status = "not checked"
	Held       Status = "held"
	Failed     Status = "failed"
)

func (s Status) weight() int { return slices.Index([]Status{NotChecked, Held, Failed}, s) }

// Verdict is an assumption's status. Detail says what was seen instead, or why nothing was.
type Verdict struct {
	Assumption
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// Leftover is something that the story created and may not have deleted.
type Leftover struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Why  string `json:"why"`
	// Fix is the command that deletes it.
	Fix string `json:"fix"`
}

func (s *Story) report(chapters []*chapter, interrupted bool) Report {
	r := Report{Account: s.Account, Region: s.Region, Version: s.Version, Interrupted: interrupted, Outcomes: []Outcome{}, Left: []Leftover{}}
	var observations []Verdict
	for _, c := range chapters {
		r.Outcomes, r.Left, observations = append(r.Outcomes, c.outcomes...), append(r.Left, c.left...), append(observations, c.observations...)
	}
	for _, a := range Assumptions {
		verdict := Verdict{Assumption: a, Detail: "the run did not get to see it"}
		if !s.Lightsail && slices.Contains(lightsailAssumptions, a) {
			verdict.Detail = "needs --lightsail"
		}
		for _, seen := range observations {
			if seen.Assumption == a && seen.Status.weight() > verdict.Status.weight() {
				verdict = seen
			}
		}
		if verdict.Status == "" {
			verdict.Status = NotChecked
		}
		r.Assumptions = append(r.Assumptions, verdict)
	}
	r.Passed = r.Err() == nil
	return r
}

// Err lists all that went wrong. An assumption that was not checked is no failure.
func (r Report) Err() error {
	var problems []error
	if r.Interrupted {
		problems = append(problems, errors.New("interrupted"))
	}
	for _, o := range r.Outcomes {
		if !o.Right {
			problems = append(problems, fmt.Errorf("step %s: %s", o.Step, o))
		}
	}
	for _, v := range r.Assumptions {
		if v.Status == Failed {
			problems = append(problems, fmt.Errorf("assumption %s failed: %s", v.ID, v.Detail))
		}
	}
	for _, l := range r.Left {
		problems = append(problems, fmt.Errorf("%s %s may be left (%s). To delete it: %s", l.Kind, l.Name, l.Why, l.Fix))
	}
	return errors.Join(problems...)
}

// PrintTable prints each assumption's status, and a summary.
func (r Report) PrintTable(out io.Writer) {
	say(out, "Assumptions about AWS\n=====================\n")
	count := map[Status]int{}
	for _, v := range r.Assumptions {
		count[v.Status]++
		if say(out, "%-12s %-19s %s", v.Status, v.ID, v.Statement); v.Detail != "" {
			say(out, "%32s (%s)", "", v.Detail)
		}
	}
	right := slices.DeleteFunc(slices.Clone(r.Outcomes), func(o Outcome) bool { return !o.Right })
	say(out, "\n%d held, %d failed, %d not checked. docs/assumptions.md has the others, which need a person.", count[Held], count[Failed], count[NotChecked])
	say(out, "%d of %d outcomes were right.", len(right), len(r.Outcomes))
	if len(r.Left) == 0 {
		say(out, "Nothing is left behind.")
	}
}
