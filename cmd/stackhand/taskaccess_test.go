package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// runTaskAccess runs the command on input. Loading credentials would fail, on a
// profile that does not exist, and any call fails the test.
func runTaskAccess(t *testing.T, input string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("called %s", r.URL) }))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_PROFILE", "no-such-profile")
	t.Setenv("AWS_REGION", "ap-south-1")
	var out, errs strings.Builder
	status = run(t.Context(), append([]string{"task-access"}, args...), streams{in: strings.NewReader(input), out: &out, err: &errs})
	return status, out.String(), errs.String()
}

func TestTaskAccess(t *testing.T) {
	const (
		bare      = `[{"name": "web", "image": "nginx", "secrets": [{"name": "A", "valueFrom": "/a"}]}]`
		withRole  = `{"executionRoleArn": "arn:aws:iam::111111111111:role/run", "containerDefinitions": ` + bare + `}`
		described = `{"taskDefinition": {"taskDefinitionArn": "arn:aws-cn:ecs:cn-north-1:111111111111:task-definition/web:1", "containerDefinitions": ` + bare + `}}`
	)
	for name, c := range map[string]struct {
		input          string
		args           []string
		status         int
		stdout, stderr string
	}{
		"each resource comes with its cause": {
			args:   []string{"../../examples/ecs-task-definition.json"},
			stdout: "Allow ssm:GetParameters\n    on arn:aws:ssm:us-east-1:123456789012:parameter/web/api-url\n       for container web: secret API_URL\n",
			stderr: "assumed the region us-east-1",
		},
		"nothing reveals where it runs": {input: bare, args: []string{"-"}, status: 1, stderr: "pass --account and --region\n"},
		"a role reveals the account":    {input: withRole, args: []string{"-"}, status: 1, stderr: "pass --region\n"},
		"its ARN reveals both":          {input: described, args: []string{"-"}, stdout: "arn:aws-cn:ssm:cn-north-1:111111111111:parameter/a", stderr: "has no execution role"},
		"flags supply both":             {input: bare, args: []string{"-", "--account=012345678901", "--region=us-gov-west-1"}, stdout: "arn:aws-us-gov:ssm:us-gov-west-1:012345678901:parameter/a"},
		"a flag contradicts the file":   {input: described, args: []string{"-", "--region=us-east-1"}, status: 1, stderr: `--region is us-east-1, but the task definition is in "cn-north-1"`},
		"a flag is malformed":           {input: bare, args: []string{"-", "--account=*"}, status: 1, stderr: "is not 12 digits"},
		"neither is needed":             {input: `[{"image": "nginx"}]`, args: []string{"-"}, stdout: "need no access"},
		"a public parameter has no account": {
			input: strings.Replace(bare, "/a", "/aws/service/a", 1),
			args:  []string{"-", "--region=us-east-1"}, stdout: "arn:aws:ssm:us-east-1::parameter/aws/service/a",
		},
		"a path as the AWS CLI takes it":         {args: []string{"file://../../examples/ecs-task-definition.json"}, stdout: "parameter/web/api-url"},
		"a mistyped file that could be a family": {args: []string{"taskdef"}, status: 1, stderr: `there is no file "taskdef", so it was taken for a task definition's family`},
		"a stand-in for an image":                {input: `[{"image": "todo"}]`, args: []string{"-"}, stdout: "Taken as public, with nothing granted to pull them:\n  todo\nIf one stands in for a private image, name the real one: --set todo=URI"},
		"a stand-in, filled":                     {input: `[{"image": "todo"}]`, args: []string{"-", "--set=todo=111111111111.dkr.ecr.us-east-1.amazonaws.com/web:1"}, stdout: "111111111111:repository/web\n"},
		"a warning is not no access":             {input: `[{"image": "amazon/aws-xray-daemon"}]`, args: []string{"-"}, stdout: "Nothing was derived", stderr: "AWSXRayDaemonWriteAccess"},
		"a placeholder that is left": {
			input: strings.Replace(withRole, "nginx", "IMAGE_URI:latest", 1), args: []string{"-", "--region=us-east-1"}, status: 1,
			stdout: "parameter/a\n", stderr: "problem: container web: image holds the placeholder IMAGE_URI, so its grant is left out: pass --set IMAGE_URI=VALUE\n",
		},
		"a mask that is left": {
			input: strings.Replace(withRole, "/a", "arn:aws:ssm:us-east-1:XXXX:parameter/a", 1), args: []string{"-"}, status: 1,
			stderr: "secret A: valueFrom holds the placeholder XXXX, so its grant is left out: pass --account or --set XXXX=VALUE\n",
		},
		"a masked role reveals nothing": {input: strings.Replace(withRole, "111111111111", "ID", 1), args: []string{"-"}, status: 1, stderr: "pass --account and --region\n"},
		"a fix is safe to paste":        {input: `[{"image": "${a b; c}"}]`, args: []string{"-"}, status: 1, stderr: "--set 'a b; c=VALUE'"},
		"a value with no name":          {input: bare, args: []string{"-", "--set=web"}, status: 1, stderr: "--set takes NAME=VALUE"},
		"an image alone reveals nothing": {
			input: strings.Replace(bare, "nginx", "906394416424.dkr.ecr.us-east-1.amazonaws.com/shared", 1),
			args:  []string{"-"}, status: 1, stderr: "pass --account and --region",
		},
		"EFS settings that cannot work": {
			input: `{"containerDefinitions": [{"image": "nginx"}], "volumes": [{"name": "v", "efsVolumeConfiguration": {"fileSystemId": "fs-1", "authorizationConfig": {"accessPointId": "fsap-1"}}}]}`,
			args:  []string{"-"}, status: 1, stderr: "problem: volume v: an access point or iam: ENABLED needs transitEncryption: ENABLED",
		},
		"a name cannot forge a line": {
			input: strings.Replace(described, `"web"`, `"web\n  Allow *"`, 1),
			args:  []string{"-"}, stdout: `web\n  Allow *`,
		},
		"too large":     {input: strings.Repeat(" ", 1<<20+1), args: []string{"-"}, status: 1, stderr: "over 1 MiB"},
		"no such file":  {args: []string{"absent.json"}, status: 1, stderr: "absent.json: no such file"},
		"the wrong ARN": {args: []string{"arn:aws:ecs:us-east-1:111111111111:service/web"}, status: 1, stderr: "is not a task definition's ARN"},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := runTaskAccess(t, c.input, c.args...)
			if status != c.status || !strings.Contains(stdout, c.stdout) || !strings.Contains(stderr, c.stderr) {
				t.Errorf("status %d, want %d\nstdout: %s\nwant: %s\nstderr: %s\nwant: %s", status, c.status, stdout, c.stdout, stderr, c.stderr)
			}
		})
	}
}

func TestTaskAccessJSON(t *testing.T) {
	const input = `{"executionRoleArn": "arn:aws:iam::111111111111:role/ecs/run", "containerDefinitions": [{"image": "nginx", "secrets": [{"valueFrom": "/a"}]}]}`
	_, stdout, _ := runTaskAccess(t, input, "-", "--json", "--region=eu-west-1", "--kms-key-arn=arn:aws:kms:eu-west-1:111111111111:key/k")
	got, err := json.Marshal(json.RawMessage(stdout))
	want := `{"executionRole":{"roleName":"run","policyDocument":{"Version":"2012-10-17","Statement":[` +
		`{"Effect":"Allow","Action":["kms:Decrypt"],"Resource":["arn:aws:kms:eu-west-1:111111111111:key/k"],"Condition":{"StringEquals":{"kms:ViaService":"ssm.eu-west-1.amazonaws.com"}}},` +
		`{"Effect":"Allow","Action":["ssm:GetParameters"],"Resource":["arn:aws:ssm:eu-west-1:111111111111:parameter/a"]}]}},"taskRole":null,"warnings":[],"problems":[],"publicImages":["nginx"]}`
	if err != nil || string(got) != want {
		t.Errorf("printed %s (%v), want %s", got, err, want)
	}
}

func TestHelpIsACommand(t *testing.T) {
	for args, want := range map[string]string{"help": "Usage: stackhand <command>", "help task-access": "--set=NAME=VALUE"} {
		var out strings.Builder
		if status := run(t.Context(), strings.Fields(args), streams{out: &out, err: &out}); status != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("stackhand %s = %d:\n%s", args, status, &out)
		}
	}
}
