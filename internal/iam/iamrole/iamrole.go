// Package iamrole reads an IAM role, and says whether its owner lets us write
// to it. IAM enforces the same, but its refusal does not say what to change.
package iamrole

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/stackrecord"
)

// ErrNoConsent is wrapped in a sentence that names the role.
var ErrNoConsent = errors.New("has not opted in")

// Role is a role as IAM spells it, which ignores the case of a name.
type Role struct {
	Name, ARN   string
	TrustPolicy string
	// Boundary is the ARN of its permissions boundary, or "".
	Boundary string
	Tags     map[string]string
}

// Read returns a role in the stack's account. With an error, the role has only
// the name given, and an ARN that lacks any path.
func Read(ctx context.Context, api iam.GetRoleAPIClient, stack stackrecord.ID, name string) (Role, error) {
	role := Role{Name: name, ARN: stack.RoleARN(name)}
	out, err := api.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return role, role.Explain(err)
	}
	policy, err := Decode(out.Role.AssumeRolePolicyDocument)
	if err != nil {
		return role, fmt.Errorf("the trust policy of %s cannot be decoded: %w", role.ARN, err)
	}
	role = Role{Name: aws.ToString(out.Role.RoleName), ARN: aws.ToString(out.Role.Arn), TrustPolicy: policy, Tags: map[string]string{}}
	for _, tag := range out.Role.Tags {
		role.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	if out.Role.PermissionsBoundary != nil {
		role.Boundary = aws.ToString(out.Role.PermissionsBoundary.PermissionsBoundaryArn)
	}
	return role, nil
}

// Decode returns a policy document that IAM has sent.
func Decode(document *string) (string, error) {
	// Not QueryUnescape: a plus sign, which a principal's name may have, is not a space.
	return url.PathUnescape(aws.ToString(document))
}

// Explain is awscall.Explain for a call on the role.
func (r Role) Explain(err error) error {
	if awscall.Code(err) == "NoSuchEntity" {
		return fmt.Errorf("role %q %w", r.Name, awscall.ErrMissing)
	}
	return awscall.Explain(err, r.ARN)
}

// Tag returns a tag's value, or "". As in IAM's conditions, the key's case does not count.
func (r Role) Tag(key string) string {
	for given, value := range r.Tags {
		if strings.EqualFold(given, key) {
			return value
		}
	}
	return ""
}

// CheckConsent fails if the role lacks a required boundary, or if the caller
// has a tagProblem: what is to be changed about its opt-in tag. Either may be "".
func (r Role) CheckConsent(boundary, tagProblem string) error {
	var problems []string
	if tagProblem != "" {
		problems = append(problems, tagProblem)
	}
	if boundary != "" && r.Boundary != boundary {
		problems = append(problems, "give it the permissions boundary "+boundary)
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("role %q %w: %s", r.Name, ErrNoConsent, strings.Join(problems, "; "))
}
