// Package truststatement builds the statement with which a role trusts Kubernetes
// service accounts by their exact names. The resource writes it, and whoami prints it.
package truststatement

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"stackhand/internal/iam/sharedpolicy"
)

// Audience is that of the tokens that EKS projects for IRSA.
const Audience = "sts.amazonaws.com"

// Provider is an account's IAM OIDC provider for one issuer.
type Provider struct {
	// Issuer is a URL, exactly as in a token's iss claim.
	Issuer string
	ARN    string

	// name is the issuer without its scheme.
	name string
}

var (
	issuerURL = regexp.MustCompile(`^https://([A-Za-z0-9][A-Za-z0-9._~:/%-]*)$`)
	printable = regexp.MustCompile(`^[ -~]+$`)
)

// NewProvider names the provider, which may not exist. It checks the issuer
// because an ARN and a condition key have no way to escape text.
func NewProvider(partition, account, issuer string) (Provider, error) {
	match := issuerURL.FindStringSubmatch(issuer)
	if match == nil {
		return Provider{}, fmt.Errorf("issuer %+q is not an https URL that IAM can name", issuer)
	}
	return Provider{Issuer: issuer, ARN: fmt.Sprintf("arn:%s:iam::%s:oidc-provider/%s", partition, account, match[1]), name: match[1]}, nil
}

// Subject is the sub claim of a service account's tokens.
func Subject(namespace, serviceAccount string) string {
	return "system:serviceaccount:" + namespace + ":" + serviceAccount
}

// WebIdentity trusts the provider's tokens for one subject and audience.
func WebIdentity(sid string, provider Provider, subject, audience string) (sharedpolicy.Statement, error) {
	if !printable.MatchString(subject) || !printable.MatchString(audience) {
		return sharedpolicy.Statement{}, fmt.Errorf("subject %+q and audience %+q must both be printable ASCII", subject, audience)
	}
	return webIdentity(sid, provider, audience, subject), nil
}

// IRSA trusts the tokens that EKS projects for a namespace's service accounts.
func IRSA(sid string, provider Provider, namespace string, serviceAccounts ...string) sharedpolicy.Statement {
	subjects := make([]string, len(serviceAccounts))
	for i, name := range serviceAccounts {
		subjects[i] = Subject(namespace, name)
	}
	return webIdentity(sid, provider, Audience, subjects...)
}

func webIdentity(sid string, provider Provider, audience string, subjects ...string) sharedpolicy.Statement {
	return sharedpolicy.Statement{
		Sid:       sid,
		Effect:    "Allow",
		Principal: map[string][]string{"Federated": {provider.ARN}},
		Action:    []string{"sts:AssumeRoleWithWebIdentity"},
		Condition: map[string]map[string]sharedpolicy.AnyOf{"StringEquals": {
			provider.name + ":aud": exactly(audience),
			provider.name + ":sub": exactly(subjects...),
		}},
	}
}

// PodIdentity trusts EKS Pod Identity for a namespace's service accounts. The
// cluster goes by ARN, since another region may have one of the same name.
func PodIdentity(sid, clusterARN, namespace string, serviceAccounts ...string) sharedpolicy.Statement {
	return sharedpolicy.Statement{
		Sid:       sid,
		Effect:    "Allow",
		Principal: map[string][]string{"Service": {"pods.eks.amazonaws.com"}},
		Action:    []string{"sts:AssumeRole", "sts:TagSession"},
		Condition: map[string]map[string]sharedpolicy.AnyOf{"StringEquals": {
			"aws:RequestTag/eks-cluster-arn":            exactly(clusterARN),
			"aws:RequestTag/kubernetes-namespace":       exactly(namespace),
			"aws:RequestTag/kubernetes-service-account": exactly(serviceAccounts...),
		}},
	}
}

// exactly matches any of the values as text, whatever their order. StringEquals
// has no wildcards, but it does read ${...} as a policy variable.
func exactly(values ...string) sharedpolicy.AnyOf {
	sorted := slices.Compact(slices.Sorted(slices.Values(values)))
	for i, value := range sorted {
		sorted[i] = strings.ReplaceAll(value, "${", "${$}{")
	}
	return sorted
}
