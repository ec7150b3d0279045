package taskaccess

import (
	"cmp"
	"slices"
	"strings"

	"stackhand/internal/base/jsondoc"
)

// Grant allows one action on one resource.
type Grant struct {
	Action, Resource string
	When             Condition
}

// Condition is a StringEquals test. The zero value always holds.
type Condition struct{ Key, Value string }

var always Condition

// Compare orders grants by action, condition and resource.
func (g Grant) Compare(other Grant) int {
	return cmp.Or(
		cmp.Compare(g.Action, other.Action),
		cmp.Compare(g.When.Key, other.When.Key),
		cmp.Compare(g.When.Value, other.When.Value),
		cmp.Compare(g.Resource, other.Resource),
	)
}

// Document is an IAM policy whose statements have type S.
type Document[S any] struct {
	Version   string
	Statement []S
}

// NewDocument returns a policy in the version that understands ${*}.
func NewDocument[S any](statements []S) Document[S] {
	return Document[S]{Version: "2012-10-17", Statement: statements}
}

// Statement is an IAM statement that allows each action on each resource.
type Statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Action    jsondoc.List[string]
	Resource  jsondoc.List[string]
	Condition map[string]map[string]string `json:",omitempty"`
}

// Statements puts resources that share actions and a condition in one
// statement. The result does not depend on the order of grants.
func Statements(grants []Grant) []Statement {
	type target struct {
		resource string
		when     Condition
	}
	var targets []target
	actions := map[target][]string{}
	for _, g := range slices.SortedFunc(slices.Values(grants), Grant.Compare) {
		t := target{g.Resource, g.When}
		if actions[t] == nil {
			targets = append(targets, t)
		}
		actions[t] = append(actions[t], g.Action)
	}

	type shape struct {
		actions string
		when    Condition
	}
	var statements []Statement
	position := map[shape]int{}
	for _, t := range targets {
		s := shape{strings.Join(actions[t], " "), t.when}
		if _, started := position[s]; !started {
			position[s] = len(statements)
			statement := Statement{Effect: "Allow", Action: actions[t]}
			if t.when != always {
				statement.Condition = map[string]map[string]string{"StringEquals": {t.when.Key: t.when.Value}}
			}
			statements = append(statements, statement)
		}
		statement := &statements[position[s]]
		statement.Resource = append(statement.Resource, t.resource)
	}
	return statements
}

// Grants takes a statement apart. It returns nil for one that Statements
// could not have made.
func (s Statement) Grants() []Grant {
	equals := s.Condition["StringEquals"]
	if s.Effect != "Allow" || len(equals) > 1 || len(s.Condition) != len(equals) {
		return nil
	}
	when := always
	for key, value := range equals {
		when = Condition{Key: key, Value: value}
	}
	var grants []Grant
	for _, resource := range s.Resource {
		for _, action := range s.Action {
			grants = append(grants, Grant{Action: action, Resource: resource, When: when})
		}
	}
	return grants
}
