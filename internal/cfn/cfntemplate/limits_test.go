package cfntemplate_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"stackhand/internal/cfn/cfntemplate"
)

// nest wraps inner in pattern, at its @, so many times.
func nest(pattern, inner string, times int) string {
	before, after, _ := strings.Cut(pattern, "@")
	return strings.Repeat(before, times) + inner + strings.Repeat(after, times)
}

// chain repeats line with %[1]d counting from 1, and %[2]d one behind.
func chain(line string, times int) string {
	var b strings.Builder
	for i := range times {
		fmt.Fprintf(&b, line+"\n", i+1, i)
	}
	return b.String()
}

func blowUps() map[string]string {
	policy := func(expression string) string { return "Resources: {R: {DeletionPolicy: " + expression + "}}\n" }
	return map[string]string{
		"aliases":       "a0: &a0 [x]\n" + chain("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]", 20) + policy("*a20"),
		"merges":        "a0: &a0 {x: y}\n" + chain("a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d], k%[1]d: *a%[2]d}", 30) + policy("*a30"),
		"deep JSON":     `{"Resources":` + nest(`{"a":@}`, "1", 2000) + "}",
		"deep YAML":     policy(nest("[@]", "x", 20000)),
		"tiny values":   policy("{" + strings.Repeat("a,", 500_000) + "}"),
		"oversized":     policy(strings.Repeat("x", cfntemplate.MaxSize)),
		"nested Sub":    policy(nest(`!Sub ["${a}${a}${a}${a}", {a: @}]`, "x", 40)),
		"empty Sub":     policy(nest(`!Sub ["${a}${a}${a}${a}", {a: @}]`, `""`, 40)),
		"nested Join":   policy(nest(`!Join [@, [a, b, c, d, e]]`, "x", 40)),
		"Join of Split": policy(nest(`!Join [",,,,", !Split [",", @]]`, `","`, 40)),
		"ForEach":       policy(nest(`{"Fn::ForEach::L": [v, [a, b, c, d], @]}`, "{}", 40)),
		"ForEach keys":  policy(nest(`{"Fn::ForEach::L": [v, ["${v}${v}${v}${v}"], @]}`, `{"${v}": x}`, 40)),
		"conditions":    "Conditions:\n  c0: true\n" + chain("  c%[1]d: !Not [!Condition c%[2]d]", 5000) + policy("!If [c5000, a, b]"),
		"mapping loop":  "Mappings: {a: {b: {c: [!FindInMap [a, b, c], !FindInMap [a, b, c]]}}}\n" + policy("!FindInMap [a, b, c]"),
	}
}

// evaluate does all that any caller does with a template.
func evaluate(body string) (policy cfntemplate.Value, err error) {
	template, err := cfntemplate.Parse(body)
	if err != nil {
		return policy, err
	}
	scope := cfntemplate.Scope{Template: template}
	for _, resource := range scope.Expand(template.Resources) {
		cfntemplate.Needs(resource)
		_, _ = scope.Eval(resource).MarshalJSON()
	}
	return scope.Attribute("R", "DeletionPolicy"), nil
}

// Allocation stands in for time: neither parsing nor evaluation can loop without it.
func allocatedBy(do func()) (megabytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestBlowUpsAreRefusedOrUnknown(t *testing.T) {
	for name, body := range blowUps() {
		megabytes := allocatedBy(func() {
			policy, err := evaluate(body)
			if err == nil && policy.Kind != cfntemplate.Unknown || err != nil && strings.Contains(err.Error(), "neither") {
				t.Errorf("%s: got a value of kind %d, and error %v", name, policy.Kind, err)
			}
		})
		if t.Logf("%s: %d MB", name, megabytes); megabytes > 200 {
			t.Errorf("%s: allocated %d MB in all", name, megabytes)
		}
	}
}

func TestTheLargestRealTemplateIsWithinTheLimits(t *testing.T) {
	resource := `"R%[1]d":{"Type":"AWS::IAM::Policy","Properties":{"PolicyDocument":{"Statement":[{"Action":["s3:GetObject"],"Effect":"Allow",` +
		`"Resource":{"Fn::Join":["",["arn:",{"Ref":"AWS::Partition"},":s3:::",{"Ref":"R%[2]d"},"/*"]]}}]}}},`
	body := `{"Resources":{` + chain(resource, 4600) + `"R":{"DeletionPolicy":"Retain"}}}`
	if policy, err := evaluate(body); policy.Text != "Retain" || len(body) < 1e6 {
		t.Errorf("%d bytes gave %+v, %v", len(body), policy, err)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(preamble + `DeletionPolicy: !If [Prod, !Sub ["${a}", {a: !Select [0, !Split [",", x]]}], !FindInMap [Policies, dev, Repo]]`)
	f.Add(`{"Resources": {"Fn::ForEach::L": ["v", ["R"], {"${v}": {"DeletionPolicy": {"Fn::Join": ["", [{"Ref": "v"}, 1, null]]}}}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		policy, err := evaluate(body)
		if err == nil && policy.Kind == cfntemplate.Unknown && policy.Doubt == "" {
			t.Error("a value is unknown for no reason")
		}
	})
}
