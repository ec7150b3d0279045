// Package truststatement builds the statement with which a role trusts exactly
// one Kubernetes service account. The resource writes it, and whoami prints it.
package truststatement

import (
	"fmt"
	"regexp"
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
	return sharedpolicy.Statement{
		Sid:       sid,
		Effect:    "Allow",
		Principal: map[string][]string{"Federated": {provider.ARN}},
		Action:    []string{"sts:AssumeRoleWithWebIdentity"},
		Condition: exactly(map[string]string{provider.name + ":aud": audience, provider.name + ":sub": subject}),
	}, nil
}

// PodIdentity trusts EKS Pod Identity for one service account. The cluster goes
// by ARN, since another region may have one of the same name.
func PodIdentity(sid, clusterARN, namespace, serviceAccount string) sharedpolicy.Statement {
	return sharedpolicy.Statement{
		Sid:       sid,
		Effect:    "Allow",
		Principal: map[string][]string{"Service": {"pods.eks.amazonaws.com"}},
		Action:    []string{"sts:AssumeRole", "sts:TagSession"},
		Condition: exactly(map[string]string{
			"aws:RequestTag/eks-cluster-arn":            clusterARN,
			"aws:RequestTag/kubernetes-namespace":       namespace,
			"aws:RequestTag/kubernetes-service-account": serviceAccount,
		}),
	}
}

// exactly matches values as text. StringEquals has no wildcards, but it does
// read ${...} as a policy variable.
func exactly(values map[string]string) map[string]map[string]string {
	for key, value := range values {
		values[key] = strings.ReplaceAll(value, "${", "${$}{")
	}
	return map[string]map[string]string{"StringEquals": values}
}
