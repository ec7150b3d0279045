package ecstaskaccess_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"stackhand/internal/dev/sandbox"
)

const (
	regional = ":" + sandbox.Region + ":" + sandbox.Account + ":"
	keyARN   = "arn:aws:kms" + regional + "key/1234"
)

// account is IAM and the services that are looked up, on the wire.
type account struct {
	mu    sync.Mutex
	roles map[string]*role
	// definitions holds the fields of each task definition, by ARN.
	definitions map[string]string
	// missing names the parameters and secrets that do not exist. All others do.
	missing []string
	// secretKey is the KmsKeyId of every secret.
	secretKey string
	// lag is how long IAM's reads go on showing what a write replaced.
	lag time.Duration
}

type role struct {
	untagged bool
	boundary string
	policies map[string]string
	writes   []write
}

type write struct {
	at           time.Time
	name, before string
}

func (a *account) serveIAM(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	action, name := r.FormValue("Action"), r.FormValue("PolicyName")
	refuse := func(code string) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>refused</Message></Error></ErrorResponse>", code)
	}
	target := a.roles[r.FormValue("RoleName")]
	if target == nil {
		refuse("NoSuchEntity")
		return
	}
	var result string
	switch action {
	case "GetRole":
		if !target.untagged {
			result = "<Tags><member><Key>stackhand:task-access</Key><Value>true</Value></member></Tags>"
		}
		if target.boundary != "" {
			result += "<PermissionsBoundary><PermissionsBoundaryArn>" + target.boundary + "</PermissionsBoundaryArn></PermissionsBoundary>"
		}
		result = "<Role><RoleName>" + r.FormValue("RoleName") + "</RoleName>" + result + "</Role>"
	case "ListRolePolicies":
		for name := range target.policies {
			result += "<member>" + name + "</member>"
		}
		result = "<PolicyNames>" + result + "</PolicyNames>"
	case "GetRolePolicy":
		text := target.policies[name]
		if i := slices.IndexFunc(target.writes, func(w write) bool { return w.name == name && time.Since(w.at) < a.lag }); i >= 0 {
			text = target.writes[i].before
		}
		if text == "" {
			refuse("NoSuchEntity")
			return
		}
		result = "<PolicyDocument>" + strings.ReplaceAll(url.QueryEscape(text), "+", "%20") + "</PolicyDocument>"
	case "PutRolePolicy", "DeleteRolePolicy":
		text := r.FormValue("PolicyDocument")
		size := len(text) - len(target.policies[name])
		for _, other := range target.policies {
			size += len(other)
		}
		switch {
		case target.untagged:
			refuse("AccessDenied")
			return
		case size > 10240:
			refuse("LimitExceeded")
			return
		}
		target.writes = append(target.writes, write{at: time.Now(), name: name, before: target.policies[name]})
		if target.policies[name] = text; text == "" {
			delete(target.policies, name)
		}
	}
	_, _ = fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
}

// serveLookups refuses any call but a description. A name with "secure" in it has a customer-managed key.
func (a *account) serveLookups(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var in struct {
		TaskDefinition, SecretID string
		ParameterFilters         []struct{ Values []string }
	}
	_ = json.NewDecoder(r.Body).Decode(&in) // EFS sends no body
	refuse := func(code string) string {
		w.WriteHeader(http.StatusBadRequest)
		return fmt.Sprintf(`{"__type": %q, "message": "refused"}`, code)
	}
	var reply string
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	switch _, secret, _ := strings.Cut(in.SecretID, ":secret:"); {
	case action == "DescribeTaskDefinition" && a.definitions[in.TaskDefinition] != "":
		reply = fmt.Sprintf(`{"taskDefinition": {"taskDefinitionArn": %q, %s}}`, in.TaskDefinition, a.definitions[in.TaskDefinition])
	case action == "DescribeParameters" && len(in.ParameterFilters[0].Values) <= 50:
		var found []string
		for _, name := range in.ParameterFilters[0].Values {
			key := "alias/aws/ssm"
			if strings.Contains(name, "secure") {
				key = "alias/app"
			}
			if strings.HasPrefix(name, "/") && !slices.Contains(a.missing, name) {
				found = append(found, fmt.Sprintf(`{"Name": %q, "Type": "SecureString", "KeyId": %q}`, name, key))
			}
		}
		reply = `{"Parameters": [` + strings.Join(found, ",") + `]}`
	case action == "DescribeSecret" && slices.Contains(a.missing, secret):
		reply = refuse("ResourceNotFoundException")
	case action == "DescribeSecret" && secret == "doomed":
		reply = fmt.Sprintf(`{"ARN": "%s-Ab12Cd", "DeletedDate": 1}`, in.SecretID)
	case action == "DescribeSecret":
		reply = fmt.Sprintf(`{"ARN": "%s-Ab12Cd", "KmsKeyId": %q}`, in.SecretID, a.secretKey)
	case action == "DescribeKey":
		reply = fmt.Sprintf(`{"KeyMetadata": {"Arn": %q}}`, keyARN)
	case strings.HasSuffix(r.URL.Path, "/access-points"):
		reply = `{"AccessPoints": [{"FileSystemId": "fs-1", "PosixUser": {"Uid": 1000, "Gid": 1000}}]}`
	default:
		reply = refuse("ClientException")
	}
	_, _ = io.WriteString(w, reply)
}
