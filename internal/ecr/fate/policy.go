// Package fate says what CloudFormation does to an ECR repository, and what
// Custom::ECRAutoDeleteImages does about its images. It makes no calls, so the
// function and an offline forecast share it.
//
// Policies.Under is CloudFormation's half, and Decide is ours.
package fate

import (
	"strings"

	"stackhand/internal/cfn/cfntemplate"
)

const (
	// RepositoryType is a repository's type in a template.
	RepositoryType = "AWS::ECR::Repository"
	// ConsentTag lets the stack that it names empty a repository that it does not own.
	ConsentTag = "stackhand:auto-delete-images"
)

// Policy is an evaluated DeletionPolicy or UpdateReplacePolicy.
type Policy string

// The policies. Ids store these words.
const (
	Delete               Policy = "Delete"
	Retain               Policy = "Retain"
	RetainExceptOnCreate Policy = "RetainExceptOnCreate"
	Unknown              Policy = "Unknown"
)

// Policies are one repository's, in one template.
type Policies struct{ Deletion, Replace Policy }

// Unreadable stands for policies that cannot be seen or evaluated.
var Unreadable = Policies{Deletion: Unknown, Replace: Unknown}

// PoliciesOf evaluates a resource's policies. An absent one is Delete, and
// those of a resource that the template lacks are Unknown.
func PoliciesOf(scope *cfntemplate.Scope, logicalID string) Policies {
	return Policies{
		Deletion: toPolicy(scope.Attribute(logicalID, "DeletionPolicy")),
		Replace:  toPolicy(scope.Attribute(logicalID, "UpdateReplacePolicy")),
	}
}

func toPolicy(v cfntemplate.Value) Policy {
	switch p := Policy(v.Text); {
	case v.Kind == cfntemplate.Absent:
		return Delete
	case p == Delete, p == Retain, p == RetainExceptOnCreate:
		return p
	default:
		return Unknown
	}
}

// Change is what a stack's operation does with a repository.
type Change int

// The changes. The zero value proves nothing.
const (
	// Unclear means that the records do not show which of the others it is.
	Unclear Change = iota
	// Untouched means that the operation leaves the repository where it is.
	Untouched
	// StackDeletion is the deletion of the whole stack.
	StackDeletion
	// Replacement is an update that gives the logical id another repository, as a rename does.
	Replacement
	// Removal is an update that takes the logical id out of the stack.
	Removal
	// RolledBackCreation undoes the create or update that added the logical id.
	RolledBackCreation
	// RolledBackReplacement undoes a Replacement. It is about the new repository.
	RolledBackReplacement
)

// InCleanup reports whether CloudFormation makes this change in an update's
// cleanup. There it tries a deletion three times, and then carries on without
// it. Elsewhere one failure stops the stack. newStack is set for a stack's first deploy.
func (c Change) InCleanup(newStack bool) bool {
	return c == Replacement || c == Removal || c == RolledBackReplacement || c == RolledBackCreation && !newStack
}

// Under returns Delete if CloudFormation tries to delete a repository with
// these policies in the change, Retain if it does not, and otherwise Unknown.
func (p Policies) Under(change Change) Policy {
	policy := p.Deletion
	switch change {
	case Unclear:
		return Unknown
	case Untouched:
		return Retain
	case Replacement, RolledBackReplacement:
		policy = p.Replace
	}
	switch {
	case policy == Delete, policy == RetainExceptOnCreate && change == RolledBackCreation:
		return Delete
	case policy == Retain, policy == RetainExceptOnCreate:
		return Retain
	default:
		return Unknown
	}
}

// HoldsImages reports whether the reason of a repository's DELETE_FAILED is
// that it still holds images.
func HoldsImages(reason string) bool {
	return strings.Contains(reason, "cannot be deleted because it still contains images")
}
