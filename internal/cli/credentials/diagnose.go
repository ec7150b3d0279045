package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

const roleAnnotation = "eks.amazonaws.com/role-arn"

// ErrNodeRole means that a pod would have acted as its node.
var ErrNodeRole = errors.New("refusing to use the node's role")

func (s settings) nodeRoleRefusal(source Source) error {
	cause := "this pod has no credentials of its own, so they would come from instance metadata"
	fix := "annotate its service account with " + roleAnnotation + ", or create a Pod Identity association, and then recreate the pod (EKS injects the variables only when a pod is created)"
	if source.Profile != "" {
		cause = fmt.Sprintf("profile %q starts from instance metadata", source.Profile)
		fix = "start it from the service account instead, with web_identity_token_file or credential_source = EcsContainer"
	}
	return fmt.Errorf("%w: %s. To fix it, %s. To act as the node, pass --allow-node-role", ErrNodeRole, cause, fix)
}

// warnings names variables, and never quotes their values.
func (s settings) warnings(source Source) []string {
	var warnings []string
	needs := func(set, missing string, isSet, isMissing bool) {
		if isSet && isMissing {
			warnings = append(warnings, fmt.Sprintf("%s is set but %s is not", set, missing))
		}
	}
	var (
		key       = cmp.Or(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_ACCESS_KEY")) != ""
		secret    = cmp.Or(os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SECRET_KEY")) != ""
		role      = s.env.RoleARN != ""
		token     = s.env.WebIdentityTokenFilePath != ""
		agent     = s.hasContainerEndpoint()
		agentFile = os.Getenv(containerTokenVariable) != ""
	)
	needs("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", key, !secret)
	needs("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", secret, !key)
	needs("AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID", os.Getenv("AWS_SESSION_TOKEN") != "", !key)
	needs("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", role, !token)
	needs("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", token, !role)
	needs(containerTokenVariable, "AWS_CONTAINER_CREDENTIALS_FULL_URI", agentFile, !agent)
	needs("AWS_CONTAINER_CREDENTIALS_FULL_URI", containerTokenVariable,
		inPod() && s.env.ContainerCredentialsEndpoint != "", !agentFile && s.env.ContainerAuthorizationToken == "")

	winner := "web identity (AWS_WEB_IDENTITY_TOKEN_FILE)"
	switch {
	case source.Profile != "":
		winner = fmt.Sprintf("profile %q", source.Profile)
	case source.Kind == Keys:
		winner = "the key in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	}
	shadows := func(loser string, shadowed bool) {
		if shadowed {
			warnings = append(warnings, winner+" shadows "+loser)
		}
	}
	_, profileHasOwn := s.profileSource(&s.profile)
	shadows("the service account's web identity, "+s.env.RoleARN, role && token && source.TokenFile != s.env.WebIdentityTokenFilePath)
	shadows("the service account's Pod Identity", inPod() && agent && agentFile && source.Kind != PodIdentity)
	shadows(fmt.Sprintf("the credentials of profile %q, which --profile would use", s.profile.Profile),
		s.env.SharedConfigProfile != "" && profileHasOwn && source.Profile == "")
	return warnings
}
