package cfntemplate_test

import (
	"strings"
	"testing"

	"stackhand/internal/cfn/cfntemplate"
)

const preamble = `
Parameters:
  Stages: {Type: CommaDelimitedList}
Mappings:
  Policies: {prod: {Repo: Retain}, dev: {Repo: Delete}}
Conditions:
  Prod: !Equals [!Ref Stage, prod]
  Dev: !Not [!Condition Prod]
  Masked: !Equals [!Ref Secret, prod]
  ProdOrMasked: !Or [!Condition Masked, {Condition: Prod}]
  DevOrMasked: !Or [!Condition Masked, !Condition Dev]
  DevAndMasked: !And [!Condition Masked, !Condition Dev]
  ProdAndMasked: !And [!Condition Prod, !Condition Masked]
  Flag: {"Fn::Equals": [true, !Ref Flag]}
  Retyped: !Equals [!Ref Flag, yes]
  Mangled: !Equals [!Ref Stage, "pr?d"]
  Loop: !Not [!Condition Loop]
Metadata:
  Shared: &retained {DeletionPolicy: &policy Retain}
Resources:
  Repo:
    Type: AWS::ECR::Repository
    `

func deletionPolicy(t *testing.T, template string) string {
	t.Helper()
	parsed, err := cfntemplate.Parse(template)
	if err != nil {
		t.Fatal(err)
	}
	scope := cfntemplate.Scope{Template: parsed, Names: map[string]string{"Stage": "prod", "Stages": "dev, prod", "Flag": "true", "Verb": "Ret"}}
	value := scope.Attribute("Repo", "DeletionPolicy")
	return map[cfntemplate.Kind]string{cfntemplate.Absent: "absent", cfntemplate.Unknown: "unknown", cfntemplate.Scalar: value.Text}[value.Kind]
}

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`Retain`:                              "Retain",
		`*policy`:                             "Retain",
		`!Ref AWS::NoValue`:                   "absent",
		`!Ref Secret`:                         "unknown",
		`!If [Prod, Retain, Delete]`:          "Retain",
		`{"Fn::If": [Dev, Retain, Delete]}`:   "Delete",
		`!If [Flag, Retain, Delete]`:          "Retain",
		`!If [Masked, Retain, Delete]`:        "unknown",
		`!If [ProdOrMasked, Retain, Delete]`:  "Retain",
		`!If [DevOrMasked, Retain, Delete]`:   "unknown",
		`!If [DevAndMasked, Retain, Delete]`:  "Delete",
		`!If [ProdAndMasked, Retain, Delete]`: "unknown",
		`!If [Retyped, Retain, Delete]`:       "unknown",
		`!If [Mangled, Retain, Delete]`:       "unknown",
		`!If [Loop, Retain, Delete]`:          "unknown",
		`!If [Undeclared, Retain, Delete]`:    "unknown",
		`!If [Prod, Retain]`:                  "unknown",

		`!FindInMap [Policies, !Ref Stage, Repo]`:                          "Retain",
		`!FindInMap [Policies, !Select [1, !Ref Stages], Repo]`:            "Retain",
		`!FindInMap [Policies, test, Repo]`:                                "unknown",
		`!FindInMap [Policies, test, Repo, {DefaultValue: Delete}]`:        "Delete",
		`!FindInMap [Policies, !Ref Secret, Repo, {DefaultValue: Delete}]`: "unknown",

		`!Sub "${Verb}ain"`:                        "Retain",
		`!Sub ["${Verb}${End}", {End: ain}]`:       "Retain",
		`!Sub "${!Verb}"`:                          "${Verb}",
		`!Sub "Delete${Secret}"`:                   "unknown",
		`!Join ["", [!Ref Verb, ain]]`:             "Retain",
		`!Join ["", [Delete, !Ref Secret]]`:        "unknown",
		`!Select [1, !Split [/, Delete/Retain]]`:   "Retain",
		`!Select [2, !Split ["/", Delete/Retain]]`: "unknown",
		`!ImportValue policy`:                      "unknown",
		`!Invented Delete`:                         "unknown",
	} {
		if got := deletionPolicy(t, preamble+"DeletionPolicy: "+expression); got != want {
			t.Errorf("%s = %s, want %s", expression, got, want)
		}
	}
}

func TestAnotherStacksOutputIsReadOnlyInTheSameAccountAndRegion(t *testing.T) {
	for more, want := range map[string]string{
		``:                             "Retain",
		`, Region: eu-west-1`:          "Retain",
		`, Region: {Ref: AWS::Region}`: "Retain",
		`, Region: us-east-1`:          "",
		`, Region: {Ref: Secret}`:      "",
		`, RoleArn: theirs`:            "",
	} {
		parsed, err := cfntemplate.Parse(preamble + "DeletionPolicy: {Fn::GetStackOutput: {StackName: Shop, OutputName: Policy" + more + "}}")
		if err != nil {
			t.Fatal(err)
		}
		scope := cfntemplate.Scope{Template: parsed, Names: map[string]string{"AWS::Region": "eu-west-1"}, Exports: map[string]string{"Shop.Policy": "Retain"}}
		if got := scope.Attribute("Repo", "DeletionPolicy").Text; got != want {
			t.Errorf("with %q, the output is %q, want %q", more, got, want)
		}
	}
}

// A policy that is there must never read as absent, which means Delete.
func TestWaysOfWritingATemplate(t *testing.T) {
	for name, test := range map[string]struct{ template, want string }{
		"no policy":         {template: preamble, want: "absent"},
		"a merge key":       {template: preamble + "<<: *retained", want: "Retain"},
		"a list of merges":  {template: preamble + "<<: [{Type: x}, *retained]", want: "Retain"},
		"an overridden one": {template: preamble + "DeletionPolicy: Delete\n    <<: *retained", want: "Delete"},
		"a repeated key":    {template: preamble + "DeletionPolicy: Retain\n    DeletionPolicy: Delete", want: "unknown"},
		"a macro":           {template: preamble + "Fn::Transform: {Name: AWS::Include}", want: "unknown"},
		"another resource":  {template: "Resources: {Other: {Type: x}}", want: "unknown"},
		"lost characters":   {template: "Description: ? Registry\nMetadata: {City: M?nchen, Sign: ?}\n" + "Resources: {Repo: {DeletionPolicy: Retain?}}", want: "Retain?"},
		"Windows":           {template: "\ufeff" + strings.ReplaceAll(preamble+"DeletionPolicy: Retain\n", "\n", "\r\n"), want: "Retain"},
		"JSON": {
			template: "{\n\t\"Description\": \"\\ud83d\\ude00\\/\",\n\t\"Conditions\": {\"On\": {\"Fn::Equals\": [{\"Ref\": \"Flag\"}, true]}},\n" +
				`"Resources": {"Repo": {"Type": "x", "DeletionPolicy": {"Fn::If": ["On", "Retain", "Delete"]}}}}`,
			want: "Retain",
		},
	} {
		if got := deletionPolicy(t, test.template); got != test.want {
			t.Errorf("%s: DeletionPolicy = %s, want %s", name, got, test.want)
		}
	}
}

func TestWhatIsNotATemplate(t *testing.T) {
	for _, body := range []string{"", "{", "[]", "Resources: 3", "Resources: &a {R: *a}", `{"Resources": {}} }`} {
		if _, err := cfntemplate.Parse(body); err == nil {
			t.Errorf("Parse(%q) succeeded", body)
		}
	}
}

func TestASlipOfPastingIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		"```yaml\nResources: {}\n```":    "line 1 has a Markdown fence",
		"Resources:\n\tA: b":             "line 2 has a tab",
		"A: b\nB:\u00a0c\nResources: {}": "line 2 has a no-break space",
	} {
		if _, err := cfntemplate.Parse(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", body, err, want)
		}
	}
}

func TestForEach(t *testing.T) {
	template, err := cfntemplate.Parse(`
Resources:
  Fn::ForEach::Teams:
    - Team
    - [a-1, b]
    - Fn::ForEach::Stages:
        - Stage
        - !Split [",", !Ref Stages]
        - "&{Team}${Stage}":
            DependsOn: !Sub "Base&{Team}"
            Properties:
              Name: !Sub ${Team}/${Stage}/${Suffix}
              Fn::ForEach::Keys: [Key, [X], {"${Key}": !Ref Team}]
  Fn::ForEach::Unseen: [Name, !Ref Missing, {"${Name}": {}}]
`)
	if err != nil {
		t.Fatal(err)
	}
	scope := cfntemplate.Scope{Template: template, Names: map[string]string{"Stages": "Dev,Prod", "Suffix": "s"}}
	resources := scope.Expand(template.Resources)
	got, _ := scope.Eval(resources["a1Prod"]).MarshalJSON()
	if want := `{"DependsOn":"Basea1","Properties":{"Name":"a-1/Prod/s","X":"a-1"}}`; string(got) != want || len(resources) != 5 {
		t.Errorf("%d entries, and a1Prod = %s, want 5 and %s", len(resources), got, want)
	}
	if doubt := resources["Fn::ForEach::Unseen"].Doubt; doubt != "Missing has no value" {
		t.Errorf("the loop over a missing list is unknown because %q", doubt)
	}
}

func TestStandInsAreBuiltOnButDecideNothing(t *testing.T) {
	template, err := cfntemplate.Parse(`
Conditions: {Is: !Equals [!Ref A, "arn:x"]}
Resources: {Text: !Sub "${A}/b", Part: !Select [1, !Split [":", !Ref A]], Whole: !Split [/, !Ref A], Choice: !If [Is, a, b]}`)
	if err != nil {
		t.Fatal(err)
	}
	scope := cfntemplate.Scope{Template: template, Resolve: func(string) cfntemplate.Value {
		return cfntemplate.Value{Kind: cfntemplate.Scalar, Text: "arn:x", Doubt: "why"}
	}}
	for name, want := range map[string]string{"Text": "arn:x/b", "Part": "x", "Whole": "", "Choice": ""} {
		if got := scope.Eval(template.Resources[name]); got.Text != want || got.Doubt != "why" {
			t.Errorf("%s = %q with doubt %q, want %q with the stand-in's", name, got.Text, got.Doubt, want)
		}
	}
}
