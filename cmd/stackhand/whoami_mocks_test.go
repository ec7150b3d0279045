package main

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	podIssuer  = "https://oidc.eks.us-east-1.amazonaws.com/id/C0FFEE"
	podRole    = "arn:aws:iam::123456789012:role/pod"
	podClaims  = `{"iss":"` + podIssuer + `","sub":"system:serviceaccount:shop:web","aud":["sts.amazonaws.com"],"exp":4102444800}`
	secretText = "s3cr3t" // is in every secret key, session token and signature
)

// pod is a pod's environment, with STS, instance metadata and the Pod Identity
// agent on loopback. STS takes a key's id for the caller's name.
type pod struct {
	t   *testing.T
	dir string
	// token is the one that STS and the agent accept.
	token string
	// refusal, if set, is STS's error code for the token.
	refusal, refusalText string
	agentURL             string
	metadataRequests     atomic.Int32
}

func newPod(t *testing.T) *pod {
	p := &pod{t: t, dir: t.TempDir(), token: podToken(podClaims)}
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			p.unset(name)
		}
	}
	p.agentURL = serve(p.agent)
	p.set(
		"HOME="+p.dir,
		"AWS_CONFIG_FILE="+p.file("config", ""),
		"AWS_SHARED_CREDENTIALS_FILE="+p.file("credentials", ""),
		"AWS_EC2_METADATA_SERVICE_ENDPOINT="+serve(p.metadata),
		"AWS_ENDPOINT_URL="+serve(p.sts),
		"AWS_REGION=us-east-1",
		"AWS_MAX_ATTEMPTS=1",
		"KUBERNETES_SERVICE_HOST=127.0.0.1",
	)
	return p
}

func podToken(claims string) string {
	return "eyJhbGciOiJSUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + secretText
}

func (p *pod) set(variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		p.t.Setenv(name, value)
	}
}

func (p *pod) unset(name string) {
	p.t.Setenv(name, "") // so that it is restored
	if err := os.Unsetenv(name); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pod) file(name, text string) string {
	path := filepath.Join(p.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
	return path
}

func (p *pod) webIdentity() {
	p.set("AWS_ROLE_ARN="+podRole, "AWS_WEB_IDENTITY_TOKEN_FILE="+p.file("token", p.token))
}

func (p *pod) podIdentity() {
	p.set("AWS_CONTAINER_CREDENTIALS_FULL_URI="+p.agentURL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+p.file("agent-token", p.token))
}

func (p *pod) strayKeys() { p.set("AWS_ACCESS_KEY_ID=stray", "AWS_SECRET_ACCESS_KEY="+secretText) }

// whoami runs the command, and checks that it gave no secret away.
func (p *pod) whoami(args ...string) (status int, printed string) {
	p.t.Helper()
	var out strings.Builder
	status = run(p.t.Context(), append([]string{"whoami"}, args...), streams{out: &out, err: &out})
	if printed = out.String(); strings.Contains(printed, secretText) || strings.Contains(printed, "eyJ") {
		p.t.Errorf("a secret was printed:\n%s", printed)
	}
	return status, printed
}

func (p *pod) sts(w http.ResponseWriter, r *http.Request) {
	_, signer, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	signer, _, _ = strings.Cut(signer, "/")
	action, name := r.FormValue("Action"), filepath.Base(r.FormValue("RoleArn"))
	refuse := func(code, message string) {
		type Error struct{ Code, Message string }
		type ErrorResponse struct{ Error Error }
		w.WriteHeader(http.StatusBadRequest)
		_ = xml.NewEncoder(w).Encode(ErrorResponse{Error{code, message}})
	}
	result := "<Arn>arn:aws:sts::123456789012:assumed-role/" + signer + "/session</Arn>"
	switch token := r.FormValue("WebIdentityToken"); {
	case signer == "revoked" || name == "forbidden":
		refuse("AccessDenied", "no")
		return
	case action == "AssumeRoleWithWebIdentity" && p.refusal != "":
		refuse(p.refusal, p.refusalText)
		return
	case action == "AssumeRoleWithWebIdentity" && token != p.token:
		refuse("InvalidIdentityToken", "cannot parse "+token)
		return
	case action == "AssumeRole":
		name += "-via-" + signer
		fallthrough
	case action == "AssumeRoleWithWebIdentity":
		result = fmt.Sprintf("<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%[2]s</SecretAccessKey><SessionToken>%[2]s</SessionToken>"+
			"<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>", name, secretText)
	}
	_, _ = fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
}

func (p *pod) metadata(w http.ResponseWriter, r *http.Request) {
	p.metadataRequests.Add(1)
	if strings.HasSuffix(r.URL.Path, "/node") {
		writeKeys(w, "node")
		return
	}
	w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
	_, _ = fmt.Fprint(w, "node")
}

func (p *pod) agent(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != p.token {
		http.Error(w, "no association", http.StatusBadRequest)
		return
	}
	writeKeys(w, "associated")
}

func writeKeys(w http.ResponseWriter, name string) {
	_, _ = fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%[2]q,"Token":%[2]q,"Expiration":"2100-01-01T00:00:00Z"}`, name, secretText)
}
