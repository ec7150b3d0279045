// Package truststatement builds the statement with which a role trusts exactly
// one Kubernetes service account. The resource writes it, and whoami prints it.
package truststatement

import (
	"fmt"
	"regexp"
	"strings"
)

// Audience is that of the tokens that EKS projects for IRSA.
const Audience = "sts.amazonaws.com"

// Statement is one statement of a trust policy.
type Statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Principal Principal
	Action    []string
	Condition Condition `json:",omitzero"`
}

// Principal has one of its fields set.
type Principal struct {
	Federated string `json:",omitempty"`
	Service   string `json:",omitempty"`
}

// Condition has no StringLike, so * and ? are never wildcards.
type Condition struct {
	StringEquals map[string]string
}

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
func WebIdentity(provider Provider, subject, audience string) (Statement, error) {
	if !printable.MatchString(subject) || !printable.MatchString(audience) {
		return Statement{}, fmt.Errorf("subject %+q and audience %+q must both be printable ASCII", subject, audience)
	}
	return Statement{
		Effect:    "Allow",
		Principal: Principal{Federated: provider.ARN},
		Action:    []string{"sts:AssumeRoleWithWebIdentity"},
		Condition: Condition{StringEquals: map[string]string{
			provider.name + ":aud": literal(audience),
			provider.name + ":sub": literal(subject),
		}},
	}, nil
}

// PodIdentity trusts EKS Pod Identity for one service account. The cluster goes
// by ARN, since another region may have one of the same name.
func PodIdentity(clusterARN, namespace, serviceAccount string) Statement {
	return Statement{
		Effect:    "Allow",
		Principal: Principal{Service: "pods.eks.amazonaws.com"},
		Action:    []string{"sts:AssumeRole", "sts:TagSession"},
		Condition: Condition{StringEquals: map[string]string{
			"aws:RequestTag/eks-cluster-arn":            literal(clusterARN),
			"aws:RequestTag/kubernetes-namespace":       literal(namespace),
			"aws:RequestTag/kubernetes-service-account": literal(serviceAccount),
		}},
	}
}

// literal stops IAM from reading ${...} as a policy variable.
func literal(text string) string { return strings.ReplaceAll(text, "${", "${$}{") }
