package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/taskpolicy"
)

// accessReport is what --json prints. Its policies are null for a role that needs nothing.
type accessReport struct {
	ExecutionRole *rolePolicy `json:"executionRole"`
	TaskRole      *rolePolicy `json:"taskRole"`
	Warnings      []string    `json:"warnings"`
	Problems      []string    `json:"problems"`

	policies []*rolePolicy
}

type rolePolicy struct {
	RoleName       string                                    `json:"roleName"`
	PolicyDocument taskaccess.Document[taskaccess.Statement] `json:"policyDocument"`

	derived taskaccess.Policy
}

func newAccessReport(access taskaccess.Access) accessReport {
	report := accessReport{Warnings: append([]string{}, access.Warnings...), Problems: append([]string{}, access.Problems...)}
	for _, p := range access.Policies {
		statements := taskaccess.Statements(slices.Collect(maps.Keys(p.Grants)))
		policy := &rolePolicy{RoleName: p.RoleName(), PolicyDocument: taskaccess.NewDocument(statements), derived: p}
		report.policies = append(report.policies, policy)
		// A role with both uses gets all of it under both, so that either can be applied.
		if p.Use != taskaccess.UseTask {
			report.ExecutionRole = policy
		}
		if p.Use != taskaccess.UseExecution {
			report.TaskRole = policy
		}
		text, _ := json.Marshal(policy.PolicyDocument) // only strings
		if size := taskpolicy.Size(string(text)); size > taskpolicy.MaxSize {
			report.Warnings = append(report.Warnings, fmt.Sprintf("the %s role's policy has %d characters, and IAM allows a role %d inline", p.Use, size, taskpolicy.MaxSize))
		}
	}
	return report
}

func (r accessReport) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

func (r accessReport) writeText(w io.Writer) error {
	var lines []string
	for _, p := range r.policies {
		lines = append(lines, "", strings.TrimSpace(fmt.Sprintf("The %s role %s", p.derived.Use, p.derived.Role)))
		for _, s := range p.PolicyDocument.Statement {
			lines = append(lines, "", "  Allow "+strings.Join(s.Action, ", "))
			grants := s.Grants()
			if when := grants[0].When; when.Key != "" {
				lines = append(lines, fmt.Sprintf("    if %s = %s", when.Key, when.Value))
			}
			for onResource := range slices.Chunk(grants, len(s.Action)) {
				var causes []string
				for _, g := range onResource {
					causes = append(causes, p.derived.Grants[g]...)
				}
				lines = append(lines, "    on "+onResource[0].Resource)
				for _, cause := range slices.Compact(slices.Sorted(slices.Values(causes))) {
					lines = append(lines, "       for "+cause)
				}
			}
		}
	}
	if len(lines) == 0 {
		return writeLines(w, "", []string{"The task's roles need no access."})
	}
	return writeLines(w, "", lines[1:])
}

func (r accessReport) writeNotes(w io.Writer) error {
	if err := writeLines(w, "warning: ", r.Warnings); err != nil {
		return err
	}
	return writeLines(w, "problem: ", r.Problems)
}

func writeLines(w io.Writer, prefix string, lines []string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(prefix + visible(line) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
