package eksserviceaccounttrust

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/iam/truststatement"
)

// trust is what a resource's properties ask for.
type trust struct {
	statement sharedpolicy.Statement
	// provider is nil for Pod Identity.
	provider *truststatement.Provider
}

func (r *resource) wantedTrust(ctx context.Context, req request) (trust, error) {
	p := req.Properties
	clusterARN := req.Stack.RegionalARN("eks", "cluster/"+p.ClusterName)
	out, err := r.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &p.ClusterName})
	switch {
	case awscall.Code(err) == "ResourceNotFoundException":
		return trust{}, fmt.Errorf("cluster %q %w in %s", p.ClusterName, awscall.ErrMissing, req.Stack.Region)
	case err != nil:
		return trust{}, awscall.Explain(err, clusterARN)
	case p.podIdentity():
		return trust{statement: truststatement.PodIdentity(sid(req), aws.ToString(out.Cluster.Arn), p.Namespace, p.ServiceAccount...)}, nil
	case out.Cluster.Identity == nil || out.Cluster.Identity.Oidc == nil:
		return trust{}, fmt.Errorf("cluster %q is %s and has no OIDC issuer: it gets one when it becomes active", p.ClusterName, out.Cluster.Status)
	}

	provider, err := truststatement.NewProvider(req.Stack.Partition, req.Stack.Account, aws.ToString(out.Cluster.Identity.Oidc.Issuer))
	if err != nil {
		return trust{}, fmt.Errorf("cluster %q: %w", p.ClusterName, err)
	}
	return trust{statement: truststatement.IRSA(sid(req), provider, p.Namespace, p.ServiceAccount...), provider: &provider}, nil
}

// ensureProvider never changes or deletes a provider: every role of the cluster shares it.
func (r *resource) ensureProvider(ctx context.Context, req request, provider *truststatement.Provider) error {
	if provider == nil {
		return nil
	}
	patience := wait.For{What: "IAM to create " + provider.ARN, Limit: time.Minute}
	return patience.Until(ctx, func(ctx context.Context) (bool, error) {
		found, err := r.iam.GetOpenIDConnectProvider(ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &provider.ARN})
		switch {
		case err == nil && !slices.Contains(found.ClientIDList, truststatement.Audience):
			return false, fmt.Errorf("OIDC provider %s lacks the audience %s: add it with iam:AddClientIDToOpenIDConnectProvider", provider.ARN, truststatement.Audience)
		case awscall.Code(err) != "NoSuchEntity":
			return true, awscall.Explain(err, provider.ARN)
		case !req.Properties.CreateOIDCProvider:
			return false, fmt.Errorf("cluster %q has no IAM OIDC provider for %s: create one, or set CreateOIDCProvider: true", req.Properties.ClusterName, provider.Issuer)
		}

		if err := req.Confirm(ctx); err != nil {
			return false, err
		}
		_, err = r.iam.CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{Url: &provider.Issuer, ClientIDList: []string{truststatement.Audience}})
		if code := awscall.Code(err); code == "EntityAlreadyExists" || code == "ConcurrentModification" {
			return false, nil // another resource got there first
		}
		if err == nil {
			logctx.From(ctx).Info("created the OIDC provider", "provider", provider.ARN)
		}
		return true, awscall.Explain(err, provider.ARN)
	})
}
