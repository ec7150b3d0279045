package taskaccess_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stackhand/internal/ecs/taskaccess"
)

func TestWindows(t *testing.T) {
	fsx := func(credentials string) string {
		return `"volumes": [{"name": "v", "fsxWindowsFileServerVolumeConfiguration": {"authorizationConfig": {"credentialsParameter": "` + credentials + `"}}}]`
	}
	runForms(t, []form{
		{
			name: "a spec among security options", container: `"dockerSecurityOptions": ["no-new-privileges", "credentialspec:arn:PARTITION:s3:::b/c.json"]`,
			want: []string{"s3:GetObject arn:PARTITION:s3:::b/c.json", "s3:GetBucketLocation arn:PARTITION:s3:::b"},
		},
		{name: "a spec in SSM", container: `"dockerSecurityOptions": ["credentialspec:~ssm~parameter/c"]`, want: []string{getParameter + "c"}},
		{name: "a spec on the instance", container: `"dockerSecurityOptions": ["credentialspec:file://c.json"], "credentialSpecs": ["credentialspec:file://c.json"]`, facts: facts{}},
		{name: "FSx with a parameter", definition: fsx("~ssm~parameter/ad"), want: []string{"fsx:DescribeFileSystems *", getParameter + "ad"}},
		{
			name: "FSx with a secret and its key", definition: fsx(fullDB), facts: facts{fullDB: {ARN: fullDB, Key: "~kms~key/k"}},
			want: []string{"fsx:DescribeFileSystems *", getSecret + "db-Ab12Cd", "kms:Decrypt ~kms~key/k if kms:ViaService=secretsmanager.REGION.amazonaws.com"},
		},
	})
}

func TestFluentBitInit(t *testing.T) {
	const (
		router = `"firelensConfiguration": {"type": "fluentbit"}, `
		file   = `"environment": [{"name": "OTHER", "value": "arn:PARTITION:s3:::b/x"}, {"name": "aws_fluent_bit_init_s3_1", "value": "arn:PARTITION:s3:::b/f.conf"}]`
	)
	want := []string{"task: s3:GetObject arn:PARTITION:s3:::b/f.conf", "task: s3:GetBucketLocation arn:PARTITION:s3:::b"}
	runForms(t, []form{
		{name: "a FireLens container", container: router + file, want: want},
		{name: "Fluent Bit without FireLens", container: `"image": "amazon/aws-for-fluent-bit:init-latest", ` + file, want: want},
		{name: "any other container", container: file},
		{name: "a listed key", container: router + file, keys: []string{"~kms~key/k"}, want: append(want, "task: kms:Decrypt ~kms~key/k if kms:ViaService=s3.REGION.amazonaws.com")},
		{name: "a URL", container: router + `"environment": [{"name": "aws_fluent_bit_init_s3_1", "value": "s3://b/f"}]`, warning: "is not an S3 object's ARN"},
		{name: "from a secret", container: router + `"secrets": [{"name": "aws_fluent_bit_init_s3_1", "valueFrom": "/f"}]`, warning: "comes from a secret", want: []string{getParameter + "f"}},
	})
}

func TestGuardDuty(t *testing.T) {
	const role = `"executionRoleArn": "run", `
	want := []string{"ecr:GetAuthorizationToken *", "ecr:BatchCheckLayerAvailability,ecr:BatchGetImage,ecr:GetDownloadUrlForLayer arn:PARTITION:ecr:REGION:*:repository/aws-guardduty-agent-fargate"}
	runForms(t, []form{
		{name: "Fargate", definition: role + `"requiresCompatibilities": ["EC2", "FARGATE"]`, want: want},
		{name: "found to suit Fargate", definition: role + `"compatibilities": ["EC2", "FARGATE"]`, want: want},
		{name: "meant for EC2", definition: role + `"requiresCompatibilities": ["EC2"], "compatibilities": ["EC2", "FARGATE"]`},
		{name: "Windows", definition: role + `"requiresCompatibilities": ["FARGATE"], "runtimePlatform": {"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"}`},
		{name: "no execution role", definition: `"requiresCompatibilities": ["FARGATE"]`, facts: facts{}},
	})

	// The token is optional only while no image needs it.
	for image, required := range map[string]int{"nginx": 0, "111111111111.dkr.ecr.us-east-1.amazonaws.com/web": 4} {
		def := parse(t, role+`"requiresCompatibilities": ["FARGATE"], "containerDefinitions": [{"image": "`+image+`"}]`)
		if got := taskaccess.Derive(def, taskaccess.Options{Region: "us-east-1"}, nil).Policies[0].Required(); len(got.Grants) != required {
			t.Errorf("%s requires %v, want %d grants", image, got.Grants, required)
		}
	}
}

func TestWhatIsOnlyWarnedOf(t *testing.T) {
	const (
		logs  = `"logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": "web"}}`
		write = "logs:CreateLogStream,logs:PutLogEvents ~logs~log-group:web:*"
	)
	runForms(t, []form{
		{name: "X-Ray", container: `"image": "amazon/aws-xray-daemon:3"`, warning: "container web looks like the X-Ray daemon, whose access is not derived: the task role usually takes AWS's managed AWSXRayDaemonWriteAccess"},
		{name: "OpenTelemetry", container: `"image": "public.ecr.aws/aws-observability/aws-otel-collector@sha256:ab"`, warning: "OpenTelemetry"},
		{name: "the CloudWatch agent", container: `"image": "amazon/cloudwatch-agent"`, warning: "CloudWatchAgentServerPolicy"},
		{name: "a tag names no sidecar", container: `"image": "web:xray"`, facts: facts{}},
		{name: "App Mesh", definition: `"proxyConfiguration": {"containerName": "envoy"}`, warning: "App Mesh"},
		{name: "an EBS volume", definition: `"volumes": [{"name": "v", "configuredAtLaunch": true}]`, warning: "infrastructure role"},
		{name: "a log group that exists", container: logs, facts: facts{"web": {}}, want: []string{write}},
		{name: "a missing log group", container: logs, facts: facts{"web": {Missing: true}}, warning: "log group web does not exist", want: []string{write}},
		{name: "a log group out of sight", container: logs, facts: facts{"web": {Err: errors.New("denied")}}, warning: "could not be looked up: denied", want: []string{write}},
		{
			name: "a log group that another container creates", facts: facts{}, want: []string{"logs:CreateLogGroup," + write},
			definition: `"containerDefinitions": [{` + strings.Replace(logs, `"web"`, `"web", "awslogs-create-group": "true"`, 1) + `}, {` + logs + `}]`,
		},
	})
}

func TestASecretByItsBareName(t *testing.T) {
	runForms(t, []form{
		{name: "offline", container: secrets("prod/db"), warning: `"prod/db" looks like a secret's name`, want: []string{getParameter + "prod/db"}},
		{name: "with a JSON key", container: secrets("db:password::"), problem: "ends in a secret's :key:stage:id"},
		{name: "looked up", container: secrets("/db"), facts: facts{"db": {Missing: true}, "/db": {ARN: fullDB}}, problem: `"/db" is a secret's name, but ECS takes a bare name for a parameter's: use the secret's ARN, ` + fullDB},
	})
}

func TestAPlaceholderSpoilsOnlyItsOwnGrant(t *testing.T) {
	pattern := regexp.MustCompile(`<[^>]*>`)
	options := taskaccess.Options{Region: "us-east-1", Account: "111111111111", Placeholders: func(value string) []string { return pattern.FindAllString(value, -1) }}
	efs := func(settings string) string {
		return `"image": "a"}], "volumes": [{"efsVolumeConfiguration": {` + settings + `}`
	}
	for fields, want := range map[string]string{
		`"image": "<a/b:c>"`:     "execution image <a/b:c>",
		`"image": "<a>/web"`:     "execution image <a>",
		`"image": "web:<a/b>"`:   "",
		`"image": "ghcr.io/<a>"`: "",
		`"image": "111111111111.dkr.ecr.us-east-1.amazonaws.com/<a>:<b>"`: "execution image <a>",
		secrets("/<a>/b"): "execution valueFrom <a>",
		`"repositoryCredentials": {"credentialsParameter": "<a>"}`:                                     "execution credentialsParameter <a>",
		`"environmentFiles": [{"value": "arn:aws:s3:::<a>/b"}]`:                                        "execution environmentFiles <a>",
		`"dockerSecurityOptions": ["label:<b>", "credentialspec:file://<c>", "<a>"]`:                   "execution dockerSecurityOptions <a>",
		`"logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": "<a>"}}`:            "execution awslogs-group <a>",
		`"logConfiguration": {"logDriver": "splunk", "options": {"awslogs-group": "<a>"}}`:             "",
		`"image": "fluent-bit", "environment": [{"name": "aws_fluent_bit_init_s3_1", "value": "<a>"}]`: "task aws_fluent_bit_init_s3_1 <a>",
		efs(`"fileSystemId": "<a>"`): "",
		efs(`"fileSystemId": "<a>", "transitEncryption": "<b>", "authorizationConfig": {"iam": "ENABLED"}`): "task fileSystemId <a>",
	} {
		access := taskaccess.Derive(parse(t, `"containerDefinitions": [{`+secrets("/kept")+`}, {`+fields+`}]`), options, nil)
		var got string
		for _, u := range access.Unresolved {
			got += fmt.Sprint(u.Use, " ", u.Field, " ", u.Placeholder)
		}
		if kept := []string{"ssm:GetParameters arn:aws:ssm:us-east-1:111111111111:parameter/kept"}; got != want || !slices.Equal(lines(access), kept) || access.Problems != nil {
			t.Errorf("%s: unresolved %q, want %q; grants %q; problems %q", fields, got, want, lines(access), access.Problems)
		}
	}

	const secret = "arn:aws:secretsmanager:us-east-1:111111111111:secret:db-Ab12Cd"
	access := taskaccess.Derive(parse(t, `"containerDefinitions": [{`+secrets(secret+":<key>::")+`}]`), options, nil)
	if diff := cmp.Diff([]string{"secretsmanager:GetSecretValue " + secret}, lines(access)); diff != "" || access.Unresolved != nil {
		t.Errorf("a secret's JSON key decides no grant, but left %v and\n%s", access.Unresolved, diff)
	}
}
