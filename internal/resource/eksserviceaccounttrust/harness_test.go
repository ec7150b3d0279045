package eksserviceaccounttrust_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/eksserviceaccounttrust"
	"stackhand/internal/state"
)

const (
	ownerStatement = `{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:role/a+b"},"Action":"sts:AssumeRole","Condition":{"Bool":{"aws:SecureTransport":true}}}`
	ownerPolicy    = `{"Statement":[` + ownerStatement + `],"Version":"2012-10-17"}`
	// shopSid is that of resource Trust in stack shop.
	shopSid  = "StackhandEKS2dc8f06cafe8790d"
	setTrust = "iam:UpdateAssumeRolePolicy"
)

// world is a sandbox with the function, roles App and Other, and clusters blue and green.
type world struct {
	*sandbox.Cloud
	t     *testing.T
	store *state.Store

	mu    sync.Mutex
	roles map[string]*fakeRole
	// clusters holds each one's issuer, and providers each one's audience.
	clusters, providers map[string]string
	// lag is how long IAM's reads take to show a write.
	lag time.Duration
}

type fakeRole struct {
	name, tag, boundary string
	versions            []version
}

type version struct {
	policy  string
	visible time.Time
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			Cloud: sandbox.New(), t: t, store: state.InMemory(),
			roles:     map[string]*fakeRole{},
			clusters:  map[string]string{"blue": "https://oidc.example/id/BLUE", "green": "https://oidc.example/id/GREEN"},
			providers: map[string]string{"oidc.example/id/BLUE": "sts.amazonaws.com", "oidc.example/id/GREEN": "sts.amazonaws.com"},
		}
		for _, name := range []string{"App", "Other"} {
			w.roles[strings.ToLower(name)] = &fakeRole{name: name, tag: "blue  green", versions: []version{{policy: ownerPolicy}}}
		}
		w.Latency = 50 * time.Millisecond
		w.Mount("iam", http.HandlerFunc(w.serveIAM))
		w.Mount("eks", http.HandlerFunc(w.serveEKS))
		w.provide("")
		defer w.Wait()
		test(w)
	})
}

func (w *world) provide(boundary string) {
	w.Provide(eksserviceaccounttrust.Type, sandbox.Function{Handler: eksserviceaccounttrust.New(w.Config(), eksserviceaccounttrust.Settings{
		Settings: customresource.Settings{Transport: w.Cloud}, Store: w.store, RequiredPermissionsBoundary: boundary,
	})})
}

func (w *world) serveEKS(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := path.Base(r.URL.Path)
	switch issuer, ok := w.clusters[name]; {
	case !ok:
		out.Header().Set("X-Amzn-Errortype", "ResourceNotFoundException")
		http.Error(out, "{}", http.StatusNotFound)
	case issuer == "":
		_, _ = fmt.Fprint(out, `{"cluster":{"status":"CREATING"}}`)
	default:
		_, _ = fmt.Fprintf(out, `{"cluster":{"arn":"arn:aws:eks:us-east-1:123456789012:cluster/%s","identity":{"oidc":{"issuer":%q}}}}`, name, issuer)
	}
}

func (w *world) serveIAM(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	result, refusal := w.callIAM(r)
	if refusal != "" {
		http.Error(out, "<ErrorResponse><Error><Code>"+refusal+"</Code></Error></ErrorResponse>", http.StatusBadRequest)
		return
	}
	_, _ = fmt.Fprintf(out, "<%[1]sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", r.FormValue("Action"), result)
}

func (w *world) callIAM(r *http.Request) (result, refusal string) {
	role := w.roles[strings.ToLower(r.FormValue("RoleName"))]
	_, provider, _ := strings.Cut(r.FormValue("OpenIDConnectProviderArn"), ":oidc-provider/")
	switch action, policy := r.FormValue("Action"), r.FormValue("PolicyDocument"); {
	case action == "CreateOpenIDConnectProvider":
		if provider = strings.TrimPrefix(r.FormValue("Url"), "https://"); w.providers[provider] != "" {
			return "", "EntityAlreadyExists"
		}
		w.providers[provider] = r.FormValue("ClientIDList.member.1")
		return "", ""
	case w.providers[provider] != "":
		return "<ClientIDList><member>" + w.providers[provider] + "</member></ClientIDList>", ""
	case role == nil:
		return "", "NoSuchEntity"
	case action == "GetRole":
		for _, v := range role.versions {
			if !time.Now().Before(v.visible) {
				policy = v.policy
			}
		}
		return fmt.Sprintf("<Role><RoleName>%s</RoleName><Arn>arn:aws:iam::123456789012:role/team/%[1]s</Arn><AssumeRolePolicyDocument>%s</AssumeRolePolicyDocument>"+
			"<Tags><member><Key>stackhand:eks-cluster</Key><Value>%s</Value></member></Tags>"+
			"<PermissionsBoundary><PermissionsBoundaryArn>%s</PermissionsBoundaryArn></PermissionsBoundary></Role>",
			role.name, url.PathEscape(policy), role.tag, role.boundary), ""
	case len(policy) > 2048:
		return "", "LimitExceeded"
	case strings.Contains(policy, `"Statement":[]`):
		return "", "MalformedPolicyDocument"
	default:
		role.write(policy, w.lag)
		return "", ""
	}
}

func (r *fakeRole) write(policy string, lag time.Duration) {
	r.versions = append(r.versions, version{policy: policy, visible: time.Now().Add(lag)})
}

// overwrite is the role's owner replacing App's trust policy.
func (w *world) overwrite(statements ...string) {
	w.roles["app"].versions = []version{{policy: `{"Statement":[` + strings.Join(statements, ",") + `],"Version":"2012-10-17"}`}}
}

func (w *world) policy(role string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	versions := w.roles[strings.ToLower(role)].versions
	return versions[len(versions)-1].policy
}

// wantTrusted checks that a role has its owner's statement, and one for each service account.
func (w *world) wantTrusted(role string, serviceAccounts ...string) {
	w.t.Helper()
	policy := w.policy(role)
	lacks := func(name string) bool {
		return !strings.Contains(policy, `:sub":"system:serviceaccount:shop:`+name+`"`)
	}
	if !strings.Contains(policy, ownerStatement) || slices.ContainsFunc(serviceAccounts, lacks) || strings.Count(policy, `"Effect"`) != len(serviceAccounts)+1 {
		w.t.Errorf("role %s should trust its owner and %q, but has %s", role, serviceAccounts, policy)
	}
}

// with holds the properties that differ from the usual ones.
type with map[string]string

func newRequest(verb cfn.RequestType, physicalID string, changes with) sandbox.Request {
	properties := with{"RoleName": "App", "ClusterName": "blue", "Namespace": "shop", "ServiceAccount": "web"}
	maps.Copy(properties, changes)
	text, _ := json.Marshal(properties) // strings
	return sandbox.Request{RequestType: verb, ResourceType: eksserviceaccounttrust.Type, Stack: "shop", LogicalID: "Trust", PhysicalID: physicalID, Properties: string(text)}
}

func create(changes with) sandbox.Request { return newRequest(cfn.RequestCreate, "", changes) }
func update(changes with) sandbox.Request {
	return newRequest(cfn.RequestUpdate, "eks-trust:App", changes)
}
func remove(id string) sandbox.Request { return newRequest(cfn.RequestDelete, id, nil) }

func rollBack(changes with) sandbox.Request {
	req := update(changes)
	req.RollingBack = true
	return req
}

func (w *world) succeeds(req sandbox.Request, says ...string) sandbox.Answer {
	w.t.Helper()
	return w.ask(req, cfn.StatusSuccess, says)
}

func (w *world) fails(req sandbox.Request, says ...string) sandbox.Answer {
	w.t.Helper()
	return w.ask(req, cfn.StatusFailed, says)
}

func (w *world) ask(req sandbox.Request, status cfn.StatusType, says []string) sandbox.Answer {
	w.t.Helper()
	answer, err := w.Ask(w.t.Context(), req)
	if err != nil || answer.Status != status || slices.ContainsFunc(says, func(text string) bool { return !strings.Contains(answer.Reason, text) }) {
		w.t.Errorf("%s: %+v, %v; want %s saying %q", req.RequestType, answer, err, status, says)
	}
	return answer
}

func (w *world) wantWrites(want int) {
	w.t.Helper()
	if got := w.Calls(setTrust) + w.Calls("iam:Create"); got != want {
		w.t.Errorf("%d writes to IAM, want %d", got, want)
	}
}

func (w *world) within(limit time.Duration, do func()) {
	w.t.Helper()
	start := time.Now()
	if do(); time.Since(start) > limit {
		w.t.Errorf("took %s, want at most %s", time.Since(start), limit)
	}
}
