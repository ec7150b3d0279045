package eksserviceaccounttrust

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/awscall"
)

// consentTag lists, separated by spaces, the clusters that a role may trust.
const consentTag = "stackhand:eks-cluster"

var (
	errNoRole    = errors.New("does not exist")
	errNoConsent = errors.New("has not opted in")
)

type role struct {
	name, arn   string
	trustPolicy string
	clusters    []string
	boundary    string
}

// readRole fills in a role from its name, and leaves it alone on an error.
func (r *resource) readRole(ctx context.Context, target *role) error {
	out, err := r.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(target.name)})
	if err != nil {
		return target.explain(err)
	}
	found := role{name: aws.ToString(out.Role.RoleName), arn: aws.ToString(out.Role.Arn)}
	// Not QueryUnescape: a plus sign, which a principal's name may have, is not a space.
	if found.trustPolicy, err = url.PathUnescape(aws.ToString(out.Role.AssumeRolePolicyDocument)); err != nil {
		return fmt.Errorf("the trust policy of %s cannot be decoded: %w", found.arn, err)
	}
	if found.trustPolicy == "" {
		return fmt.Errorf("IAM returned %s without its trust policy", found.arn)
	}
	for _, tag := range out.Role.Tags {
		if strings.EqualFold(aws.ToString(tag.Key), consentTag) { // as IAM's conditions do
			found.clusters = strings.Fields(aws.ToString(tag.Value))
		}
	}
	if out.Role.PermissionsBoundary != nil {
		found.boundary = aws.ToString(out.Role.PermissionsBoundary.PermissionsBoundaryArn)
	}
	*target = found
	return nil
}

func (r role) explain(err error) error {
	if awscall.Code(err) == "NoSuchEntity" {
		return fmt.Errorf("role %q %w", r.name, errNoRole)
	}
	return awscall.Explain(err, r.arn)
}

// checkConsent says why the role's trust policy may not be written. To remove
// trust, any cluster in the tag will do: pass "".
func (r role) checkConsent(boundary, cluster string) error {
	var problems []string
	switch {
	case cluster == "" && len(r.clusters) == 0:
		problems = append(problems, "put back its tag "+consentTag+", or remove the statement yourself")
	case len(r.clusters) == 0:
		problems = append(problems, fmt.Sprintf("tag it %s=%s", consentTag, cluster))
	case cluster != "" && !slices.Contains(r.clusters, cluster):
		problems = append(problems, fmt.Sprintf("its tag %s is %q, which does not name cluster %q (separate several with spaces)",
			consentTag, strings.Join(r.clusters, " "), cluster))
	}
	if boundary != "" && r.boundary != boundary {
		problems = append(problems, "give it the permissions boundary "+boundary)
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("role %q %w: %s", r.name, errNoConsent, strings.Join(problems, "; "))
}
