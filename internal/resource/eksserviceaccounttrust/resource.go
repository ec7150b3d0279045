// Package eksserviceaccounttrust is Custom::EKSServiceAccountTrust. It owns one
// statement in the trust policy of a role that is defined elsewhere.
package eksserviceaccounttrust

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/iam/iamrole"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

// Type is the resource's type in a template.
const Type = "Custom::EKSServiceAccountTrust"

// Both are stored: a physical id is idPrefix and the role's name.
const (
	idPrefix  = "eks-trust:"
	sidPrefix = "StackhandEKS"
)

// Settings configures the function.
type Settings struct {
	customresource.Settings
	Store *state.Store
	// RequiredPermissionsBoundary, if set, is the ARN of the boundary that a role must have.
	RequiredPermissionsBoundary string
}

// New returns the function's handler.
func New(cfg aws.Config, settings Settings) *customresource.Handler {
	cfg = awscall.Configure(cfg)
	return customresource.New(cfg, settings.Settings, &resource{
		iam:      iam.NewFromConfig(cfg),
		eks:      eks.NewFromConfig(cfg),
		store:    settings.Store,
		boundary: settings.RequiredPermissionsBoundary,
	})
}

type request = customresource.Request[properties]

type iamAPI interface {
	iam.GetRoleAPIClient
	UpdateAssumeRolePolicy(context.Context, *iam.UpdateAssumeRolePolicyInput, ...func(*iam.Options)) (*iam.UpdateAssumeRolePolicyOutput, error)
	GetOpenIDConnectProvider(context.Context, *iam.GetOpenIDConnectProviderInput, ...func(*iam.Options)) (*iam.GetOpenIDConnectProviderOutput, error)
	CreateOpenIDConnectProvider(context.Context, *iam.CreateOpenIDConnectProviderInput, ...func(*iam.Options)) (*iam.CreateOpenIDConnectProviderOutput, error)
}

type resource struct {
	iam      iamAPI
	eks      eks.DescribeClusterAPIClient
	store    *state.Store
	boundary string
}

// Apply puts the statement in the role's trust policy. The Sid stays the same,
// so on the same role this replaces the old statement in one write.
func (r *resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	req.Properties = req.Properties.trimmed()
	p := req.Properties
	var (
		target          iamrole.Role
		wanted          grant
		noRole, noGrant error
	)
	err := parallel.Do(ctx,
		func(ctx context.Context) error {
			target, noRole = iamrole.Read(ctx, r.iam, req.Stack, p.RoleName)
			return nil
		},
		func(ctx context.Context) error {
			wanted, noGrant = r.newGrant(ctx, req)
			return nil
		},
	)
	if err != nil {
		return customresource.Result{}, err
	}

	result := customresource.Result{PhysicalID: idPrefix + target.Name, Attributes: map[string]string{"RoleArn": target.ARN}}
	// IAM ignores case. A new id for the same role would have its statement deleted in cleanup.
	if strings.EqualFold(result.PhysicalID, req.PhysicalID) {
		result.PhysicalID = req.PhysicalID
	}

	if req.RollingBack {
		result.Reason, err = r.rollBack(ctx, req, wanted, errors.Join(noRole, noGrant))
		return result, err
	}
	if noRole == nil {
		noRole = r.checkConsent(target, p.ClusterName)
	}
	if err := errors.Join(noRole, noGrant); err != nil {
		return customresource.Result{}, err
	}
	if err := r.ensureProvider(ctx, req, wanted.provider); err != nil {
		return customresource.Result{}, err
	}
	_, err = r.set(ctx, req, p.RoleName, &wanted.statement)
	return result, err
}

// Delete removes the statement. It needs neither the cluster nor its provider.
func (r *resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	name, issued := strings.CutPrefix(req.PhysicalID, idPrefix)
	if !issued {
		name = req.Properties.trimmed().RoleName
	}
	if !roleName.MatchString(name) {
		return customresource.Result{Reason: "no role was named"}, nil
	}

	needed, err := r.set(ctx, req, name, nil)
	var result customresource.Result
	switch {
	case errors.Is(err, iamrole.ErrMissing):
		result.Reason, err = err.Error(), nil
	case err != nil && !issued && !needed:
		// Whatever stopped the Create must not stop its rollback.
		result.Reason, err = warning("the trust policy was not checked", err)
	case err != nil:
		err = fmt.Errorf("statement %s was not removed: %w", sid(req), err)
	}
	return result, err
}

// warning turns err into a reason, unless it is a reason to hop.
func warning(outcome string, err error) (string, error) {
	if errors.Is(err, context.DeadlineExceeded) {
		return "", err
	}
	return fmt.Sprintf("warning: %s: %v", outcome, err), nil
}

func sid(req request) string { return sharedpolicy.Sid(sidPrefix, req.Stack.ARN, req.LogicalID) }
