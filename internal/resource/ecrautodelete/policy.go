package ecrautodelete

import (
	"maps"

	"stackhand/internal/cfn/cfntemplate"
	"stackhand/internal/cfn/stackrecord"
)

// policy is an evaluated DeletionPolicy or UpdateReplacePolicy.
type policy string

const (
	policyDelete               policy = "Delete"
	policyRetain               policy = "Retain"
	policyRetainExceptOnCreate policy = "RetainExceptOnCreate"
	policyUnknown              policy = "Unknown"
)

// policies are one repository's.
type policies struct{ deletion, replace policy }

var unknownPolicies = policies{deletion: policyUnknown, replace: policyUnknown}

// inRollback returns the policy that decides the fate of a repository whose
// creation is rolled back. For a replacement it is not settled which of the
// two that is, so both must agree to delete.
func (p policies) inRollback(replacement bool) policy {
	if replacement && p.replace != policyDelete {
		return p.replace
	}
	if p.deletion == policyRetainExceptOnCreate {
		return policyDelete
	}
	return p.deletion
}

func evaluatePolicies(template string, stack *stackrecord.Stack, logicalID string) policies {
	parsed, err := cfntemplate.Parse(template)
	if err != nil {
		return unknownPolicies
	}
	scope := cfntemplate.Scope{Template: parsed, Names: stack.ID.PseudoParameters()}
	maps.Copy(scope.Names, stack.Parameters)
	return policies{
		deletion: toPolicy(scope.Attribute(logicalID, "DeletionPolicy")),
		replace:  toPolicy(scope.Attribute(logicalID, "UpdateReplacePolicy")),
	}
}

func toPolicy(v cfntemplate.Value) policy {
	switch p := policy(v.Text); {
	case v.Kind == cfntemplate.Absent:
		return policyDelete
	case p == policyDelete, p == policyRetain, p == policyRetainExceptOnCreate:
		return p
	default:
		return policyUnknown
	}
}
