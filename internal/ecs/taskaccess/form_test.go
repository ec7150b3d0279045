package taskaccess_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"stackhand/internal/ecs/taskaccess"
)

// form is one way of writing a need. In its text, ~ssm~ stands for the start of
// an ARN in the task's account and region, and PARTITION, REGION, ELSEWHERE
// (another region) and SUFFIX for the partition's own.
type form struct {
	name string
	// container is the fields of one container, or definition those of the whole.
	container, definition string
	keys, prefixes        []string
	// facts is keyed by a Ref's ID. Nil works offline.
	facts map[string]taskaccess.Fact

	// want has a line for each statement and resource.
	want []string
	// warning and problem are part of one. No problem is allowed unless given.
	warning, problem string
}

func runForms(t *testing.T, forms []form) {
	t.Helper()
	for _, p := range []struct{ partition, region, elsewhere, suffix string }{
		{"aws", "us-east-1", "eu-west-1", "amazonaws.com"},
		{"aws-cn", "cn-north-1", "cn-northwest-1", "amazonaws.com.cn"},
		{"aws-us-gov", "us-gov-west-1", "us-gov-east-1", "amazonaws.com"},
	} {
		pairs := []string{"PARTITION", p.partition, "REGION", p.region, "ELSEWHERE", p.elsewhere, "SUFFIX", p.suffix}
		for _, service := range []string{"ssm", "secretsmanager", "kms", "logs", "ecr", "elasticfilesystem"} {
			pairs = append(pairs, "~"+service+"~", fmt.Sprintf("arn:%s:%s:%s:111111111111:", p.partition, service, p.region))
		}
		for _, f := range forms {
			t.Run(p.partition+"/"+f.name, func(t *testing.T) { f.run(t, p.region, strings.NewReplacer(pairs...).Replace) })
		}
	}
}

func (f form) run(t *testing.T, region string, expand func(string) string) {
	expandAll := func(texts []string) (all []string) {
		for _, text := range texts {
			all = append(all, expand(text))
		}
		return all
	}
	if f.definition == "" {
		f.definition = `"containerDefinitions": [{"name": "web", ` + f.container + `}]`
	}
	def := parse(t, expand(f.definition))
	options := taskaccess.Options{Region: region, Account: "111111111111", KMSKeys: expandAll(f.keys), PullThroughPrefixes: f.prefixes}
	if err := options.Check(); err != nil {
		t.Fatal(err)
	}
	access := taskaccess.Derive(def, options, nil)
	if f.facts != nil {
		facts := taskaccess.Facts{}
		for range 2 { // a fact may lead to another look-up
			for id, fact := range f.facts {
				if i := slices.IndexFunc(access.Refs, func(ref taskaccess.Ref) bool { return ref.ID == expand(id) }); i >= 0 {
					fact.ARN, fact.Key = expand(fact.ARN), expand(fact.Key)
					facts[access.Refs[i]] = fact
				}
			}
			access = taskaccess.Derive(def, options, facts)
		}
		if len(facts) != len(f.facts) || len(facts) != len(access.Refs) {
			t.Errorf("looks up %v, want %v", access.Refs, f.facts)
		}
	}

	if problems := strings.Join(access.Problems, "\n"); !strings.Contains(problems, expand(f.problem)) || f.problem == "" && problems != "" {
		t.Errorf("problems = %q, want %q", problems, f.problem)
	}
	if warnings := strings.Join(access.Warnings, "\n"); !strings.Contains(warnings, f.warning) || f.warning == "" && f.problem == "" && f.facts != nil && warnings != "" {
		t.Errorf("warnings = %q, want %q", warnings, f.warning)
	}
	if diff := cmp.Diff(expandAll(f.want), lines(access), cmpopts.SortSlices(strings.Compare)); f.problem == "" && diff != "" {
		t.Errorf("grants (-want +got):\n%s", diff)
	}
}

func parse(t *testing.T, fields string) (def taskaccess.Definition) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+fields+"}"), &def); err != nil {
		t.Fatal(err)
	}
	return def
}

func lines(access taskaccess.Access) (all []string) {
	for _, p := range access.Policies {
		for _, s := range taskaccess.Statements(slices.Collect(maps.Keys(p.Grants))) {
			for _, resource := range s.Resource {
				line := strings.Join(s.Action, ",") + " " + resource
				for key, value := range s.Condition["StringEquals"] {
					line += " if " + key + "=" + value
				}
				if p.Use != taskaccess.UseExecution {
					line = string(p.Use) + ": " + line
				}
				all = append(all, line)
			}
		}
	}
	return all
}
