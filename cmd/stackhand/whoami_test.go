package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/google/go-cmp/cmp"

	"stackhand/internal/cli/credentials"
)

const podProfiles = `
[profile region-only]
region = eu-west-1
[profile keys]
aws_access_key_id = profile-key
aws_secret_access_key = s3cr3t
[profile from-keys]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = keys
[profile from-node]
role_arn = arn:aws:iam::123456789012:role/admin
credential_source = Ec2InstanceMetadata
[profile from-node-twice]
role_arn = arn:aws:iam::123456789012:role/deep
source_profile = from-node
[profile bare-role]
role_arn = arn:aws:iam::123456789012:role/admin
[profile from-agent]
role_arn = arn:aws:iam::123456789012:role/admin
credential_source = EcsContainer
[profile token]
role_arn = arn:aws:iam::123456789012:role/own
web_identity_token_file = DIR/token
[profile from-token]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = token
[profile forbidden]
role_arn = arn:aws:iam::123456789012:role/forbidden
source_profile = token
[profile mfa]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = keys
mfa_serial = arn:aws:iam::123456789012:mfa/phone
[profile garbled]
credential_process = echo s3cr3t
`

func TestWhoamiFindsCredentials(t *testing.T) {
	type setup = []func(*pod)
	var (
		web, agent, stray = (*pod).webIdentity, (*pod).podIdentity, (*pod).strayKeys
		set               = func(variable string) func(*pod) { return func(p *pod) { p.set(variable) } }
		unset             = func(name string) func(*pod) { return func(p *pod) { p.unset(name) } }
		write             = func(name, text string) func(*pod) { return func(p *pod) { p.file(name, text) } }
		refused           = "refusing to use the node's role"
	)
	for name, tc := range map[string]struct {
		setup setup
		args  string
		// caller is empty if the command must fail.
		caller string
		says   []string
		warns  bool
	}{
		"web identity":                           {setup: setup{web}, caller: "pod"},
		"a region-only profile keeps it":         {setup: setup{web}, args: "--profile region-only", caller: "pod"},
		"so does one in AWS_PROFILE":             {setup: setup{web, set("AWS_PROFILE=region-only")}, caller: "pod"},
		"so does --allow-node-role":              {setup: setup{web}, args: "--allow-node-role --profile region-only", caller: "pod"},
		"defaults mode auto asks for no region":  {setup: setup{web, set("AWS_DEFAULTS_MODE=auto")}, args: "--allow-node-role", caller: "pod"},
		"a token saved with a newline":           {setup: setup{web, write("token", podToken(podClaims)+"\r\n")}, caller: "pod"},
		"no region":                              {setup: setup{web, unset("AWS_REGION")}, caller: "pod", warns: true, says: []string{"no region: pass --region"}},
		"no region in another partition":         {setup: setup{web, unset("AWS_REGION"), set("AWS_ROLE_ARN=arn:aws-cn:iam::123456789012:role/pod")}, says: []string{"no region"}},
		"the profile's region counts":            {setup: setup{web, unset("AWS_REGION")}, args: "--profile region-only", caller: "pod"},
		"a named profile's keys win":             {setup: setup{web, stray}, args: "--profile keys", caller: "profile-key", warns: true, says: []string{`profile "keys" shadows the service account's web identity`}},
		"AWS_PROFILE's keys do not":              {setup: setup{web, set("AWS_PROFILE=keys")}, caller: "pod", warns: true, says: []string{`shadows the credentials of profile "keys"`}},
		"a chain from keys":                      {args: "--profile from-keys", caller: "admin-via-profile-key", says: []string{"then assuming arn:aws:iam::123456789012:role/admin"}},
		"a chain from the token":                 {setup: setup{web}, args: "--profile from-token", caller: "admin-via-own", says: []string{"system:serviceaccount:shop:web"}},
		"a chain that fails after the token":     {setup: setup{web}, args: "--profile forbidden", says: []string{"AssumeRole,", "AccessDenied"}},
		"a chain from the agent":                 {setup: setup{agent}, args: "--profile from-agent", caller: "admin-via-associated"},
		"a missing profile":                      {setup: setup{web}, args: "--profile typo", says: []string{"typo"}},
		"a profile with MFA":                     {args: "--profile mfa", says: []string{`profile "mfa" needs an MFA code`}},
		"a laptop with nothing set":              {setup: setup{unset("KUBERNETES_SERVICE_HOST"), set("AWS_EC2_METADATA_DISABLED=true")}, says: []string{"found no credentials: pass --profile"}},
		"a garbled credential_process":           {args: "--profile garbled", says: []string{"credential_process did not print"}},
		"stray keys":                             {setup: setup{web, stray}, caller: "stray", warns: true, says: []string{"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY shadows the service account's web identity, " + podRole}},
		"stray keys that STS refuses":            {setup: setup{stray, set("AWS_ACCESS_KEY_ID=revoked")}, says: []string{"not usable", "AccessDenied"}},
		"half a key":                             {setup: setup{web, set("AWS_SECRET_ACCESS_KEY=s3cr3t")}, caller: "pod", warns: true, says: []string{"AWS_SECRET_ACCESS_KEY is set but AWS_ACCESS_KEY_ID is not"}},
		"Pod Identity":                           {setup: setup{agent}, caller: "associated", says: []string{"EKS Pod Identity", "system:serviceaccount:shop:web"}},
		"Pod Identity and a region-only profile": {setup: setup{agent}, args: "--profile region-only", caller: "associated"},
		"Pod Identity under stray keys":          {setup: setup{agent, stray}, caller: "stray", warns: true, says: []string{"shadows the service account's Pod Identity"}},
		"Pod Identity under the default profile": {setup: setup{agent, write("credentials", "[default]\naws_access_key_id=baked\naws_secret_access_key=s3cr3t")}, caller: "baked", warns: true, says: []string{`profile "default" shadows the service account's Pod Identity`}},
		"Pod Identity under web identity":        {setup: setup{agent, web}, caller: "pod", warns: true, says: []string{"shadows the service account's Pod Identity"}},
		"Pod Identity without its token":         {setup: setup{agent, unset("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")}, warns: true, says: []string{"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE is not", "no association"}},
		"Pod Identity without its endpoint":      {setup: setup{agent, unset("AWS_CONTAINER_CREDENTIALS_FULL_URI")}, warns: true, says: []string{refused, "AWS_CONTAINER_CREDENTIALS_FULL_URI is not"}},
		"nothing injected":                       {says: []string{refused, "eks.amazonaws.com/role-arn", "recreate the pod", "--allow-node-role"}},
		"nothing injected, and no region":        {setup: setup{unset("AWS_REGION"), set("AWS_DEFAULTS_MODE=auto")}, says: []string{refused}},
		"nothing but a region-only profile":      {args: "--profile region-only", says: []string{refused}},
		"a role without a token":                 {setup: setup{web, unset("AWS_WEB_IDENTITY_TOKEN_FILE")}, warns: true, says: []string{refused, "AWS_ROLE_ARN is set but AWS_WEB_IDENTITY_TOKEN_FILE is not"}},
		"a token without a role":                 {setup: setup{web, unset("AWS_ROLE_ARN")}, args: "--allow-node-role", warns: true, says: []string{"AWS_WEB_IDENTITY_TOKEN_FILE is set but AWS_ROLE_ARN is not"}},
		"credential_source names the node":       {args: "--profile from-node", says: []string{refused, `profile "from-node"`}},
		"a chain ends at the node":               {setup: setup{set("AWS_PROFILE=from-node-twice")}, says: []string{refused}},
		"a role with no source":                  {setup: setup{web}, args: "--profile bare-role", warns: true, says: []string{refused, "web_identity_token_file"}},
		"the node, when allowed":                 {args: "--allow-node-role", caller: "node", says: []string{"instance metadata"}},
		"a chain from the node, when allowed":    {args: "--allow-node-role --profile from-node-twice", caller: "deep-via-admin-via-node"},
		"an instance that is not a pod":          {setup: setup{unset("KUBERNETES_SERVICE_HOST")}, caller: "node"},
		"a missing token file":                   {setup: setup{web, func(p *pod) { p.set("AWS_WEB_IDENTITY_TOKEN_FILE=" + filepath.Join(p.dir, "gone")) }}, args: "--allow-node-role", says: []string{"the token file cannot be read", "gone"}},
		"an empty token file":                    {setup: setup{web, write("token", "\n")}, says: []string{"is empty"}},
		"a token that is no JWT":                 {setup: setup{web, write("token", "s3cr3t")}, warns: true, says: []string{"not a JWT", "cannot parse [token]"}},
		"a JWT with a broken payload":            {setup: setup{web, write("token", podToken(`{"iss":s3cr3t`))}, warns: true, says: []string{"not a JWT"}},
		"an expired token": {setup: setup{web, write("token", podToken(`{"exp":1000000000}`)), func(p *pod) { p.refusal = "ExpiredTokenException" }},
			says: []string{"Expired:     2001-09-09T01:46:40Z", "subPath"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.file("config", strings.ReplaceAll(podProfiles, "DIR", p.dir))
			for _, step := range tc.setup {
				step(p)
			}
			status, printed := p.whoami(strings.Fields(tc.args)...)

			wantStatus := 1
			if tc.caller != "" {
				wantStatus, tc.says = 0, append(tc.says, "Caller:      arn:aws:sts::123456789012:assumed-role/"+tc.caller+"/session\n")
			}
			if status != wantStatus || strings.Contains(printed, "warning:") != tc.warns || strings.Contains(printed, "Federated") {
				t.Errorf("status %d, want %d, with warnings %t and no statement:\n%s", status, wantStatus, tc.warns, printed)
			}
			for _, want := range tc.says {
				if !strings.Contains(printed, want) {
					t.Errorf("output lacks %q:\n%s", want, printed)
				}
			}
			if got, want := p.metadataRequests.Load(), strings.HasSuffix(tc.caller, "node"); got > 0 != want {
				t.Errorf("instance metadata got %d requests, want any: %t", got, want)
			}
		})
	}
}

func TestWhoamiPrintsTheStatementThatWouldAcceptTheToken(t *testing.T) {
	p := newPod(t)
	p.webIdentity()
	p.refusal, p.refusalText = "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity"
	status, printed := p.whoami()
	want := `Credentials: web identity, from the environment
Role:        arn:aws:iam::123456789012:role/pod
Token file:  ` + filepath.Join(p.dir, "token") + `
Issuer:      https://oidc.eks.us-east-1.amazonaws.com/id/C0FFEE
Subject:     system:serviceaccount:shop:web
Audience:    sts.amazonaws.com
Expires:     2100-01-01T00:00:00Z

The role must exist, and its trust policy needs this statement:
{
  "Sid": "ServiceAccounte51c410a5c2365b5",
  "Effect": "Allow",
  "Principal": {
    "Federated": [
      "arn:aws:iam::123456789012:oidc-provider/oidc.eks.us-east-1.amazonaws.com/id/C0FFEE"
    ]
  },
  "Action": [
    "sts:AssumeRoleWithWebIdentity"
  ],
  "Condition": {
    "StringEquals": {
      "oidc.eks.us-east-1.amazonaws.com/id/C0FFEE:aud": "sts.amazonaws.com",
      "oidc.eks.us-east-1.amazonaws.com/id/C0FFEE:sub": "system:serviceaccount:shop:web"
    }
  }
}
stackhand: error: the identity is not usable: sts:AssumeRoleWithWebIdentity on arn:aws:iam::123456789012:role/pod: AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity
`
	if diff := cmp.Diff(want, printed); diff != "" || status != 1 {
		t.Errorf("status %d, output (-want +got):\n%s", status, diff)
	}
}

func TestWhoamiKeepsClaimsAsText(t *testing.T) {
	const none = "no trust statement would accept this token"
	for name, tc := range map[string]struct{ issuer, subject, audience, want string }{
		"quotes":              {podIssuer, `a\",\"b\":\"*`, `"x"`, `:sub": "a\",\"b\":\"*"`},
		"a policy variable":   {podIssuer, `${aws:userid}`, `"x"`, `:sub": "${$}{aws:userid}"`},
		"several audiences":   {podIssuer, `a`, `["vault","sts.amazonaws.com"]`, `with the audience "sts.amazonaws.com"`},
		"escape sequences":    {podIssuer, `\u001b[2J\u009b\nCaller: root`, `"x"`, `Subject:     \x1b[2J\u009b\nCaller: root`},
		"reversed text":       {podIssuer, `a`, `"\u202ex"`, none},
		"a wildcard issuer":   {"https://*", `a`, `"x"`, none},
		"a line in an issuer": {podIssuer + `\n`, `a`, `"x"`, none},
		"no subject":          {podIssuer, ``, `"x"`, none},
		"no audience":         {podIssuer, `a`, `null`, none},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.token = podToken(fmt.Sprintf(`{"iss":"%s","sub":"%s","aud":%s}`, tc.issuer, tc.subject, tc.audience))
			p.webIdentity()
			p.refusal, p.refusalText = "InvalidIdentityToken", "No provider for \u009b2J\nCaller: root"
			_, printed := p.whoami()
			unsafe := strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
			if !strings.Contains(printed, tc.want) || unsafe || strings.Contains(printed, "\nCaller:") {
				t.Errorf("want %s and only text, got %q", tc.want, printed)
			}
		})
	}
}

// Load is what the other commands call.
func TestLoadCredentialsInAPod(t *testing.T) {
	p := newPod(t)
	p.file("config", podProfiles)
	p.unset("AWS_REGION")
	p.set("AWS_ROLE_ARN=" + podRole)
	if _, err := (credentials.Flags{}).Load(t.Context()); !errors.Is(err, credentials.ErrNodeRole) || !strings.Contains(err.Error(), "AWS_WEB_IDENTITY_TOKEN_FILE is not") {
		t.Errorf("Load() with half of web identity = %v, want the refusal and its cause", err)
	}
	p.webIdentity()
	if _, err := (credentials.Flags{}).Load(t.Context()); !errors.Is(err, credentials.ErrNoRegion) {
		t.Errorf("Load() without a region = %v", err)
	}
	for flags, region := range map[credentials.Flags]string{
		{Profile: "region-only"}:                       "eu-west-1",
		{Profile: "region-only", Region: "ap-south-1"}: "ap-south-1",
	} {
		cfg, err := flags.Load(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)
		if err != nil || !strings.Contains(*caller.Arn, "/pod/") || cfg.Region != region {
			t.Errorf("%+v: region %s, caller %+v, %v; want the pod in %s", flags, cfg.Region, caller, err, region)
		}
	}
	if got := p.metadataRequests.Load(); got != 0 {
		t.Errorf("instance metadata got %d requests", got)
	}
}
