package ecrautodelete

import "fmt"

// phase is what the stack is doing.
type phase int

const (
	elsewhere phase = iota
	deleting
	rollingBack
	cleaningUp
	// noStack is possible only under sam local invoke.
	noStack
)

// facts is what the records prove about one repository. The zero value proves nothing.
type facts struct {
	phase phase
	// policy is the one that decides the repository's fate in this phase.
	policy policy

	owned   bool // the stack lists it
	consent bool // its tag names the stack
	skipped bool // CloudFormation has already passed over it
	inDoubt bool // after a failure, CloudFormation may go by other records than these

	forced       bool // the stack's deletion is a forced one
	onceComplete bool // the stack has been complete at some time

	created  bool // the stack created it since it was last stable
	replaced bool // this update replaced it
	removed  bool // the running change set removes it
}

// decide is the decision table in docs/ecr-auto-delete-images.md. It reports
// whether to empty the repository, and why or why not.
func decide(f facts) (empty bool, why string) {
	doomed := f.policy == policyDelete && !f.skipped && !f.inDoubt
	switch {
	case f.phase == deleting && f.owned && doomed && !f.forced:
		return true, "the stack is being deleted, and the repository with it"
	case f.phase == deleting && f.onceComplete && !f.owned && f.consent && !f.skipped:
		return true, "the stack is being deleted, and the repository's tag names it"
	case f.phase == rollingBack && f.created && doomed:
		return true, "the operation that created the repository is rolling back"
	case f.phase == cleaningUp && f.replaced && doomed:
		return true, "this update replaced the repository"
	case f.phase == cleaningUp && f.removed && doomed:
		return true, "this change set removes the repository"
	case f.phase == noStack && f.consent:
		return true, "this is a local run with no stack, and the repository's tag names the stack"
	default:
		return false, whyKept(f)
	}
}

func whyKept(f facts) string {
	switch {
	case f.skipped:
		return "CloudFormation skipped the repository's deletion"
	case f.policy == policyUnknown:
		return "its deletion policy cannot be evaluated"
	case f.policy != "" && f.policy != policyDelete:
		return fmt.Sprintf("its policy is %s", f.policy)
	case f.inDoubt:
		return "an operation that failed has left its fate in doubt"
	case f.phase == deleting && f.owned:
		return "a forced deletion may leave the repository behind"
	case f.phase == deleting && f.consent:
		return "the stack never finished being created"
	case f.phase == deleting || f.phase == noStack:
		return fmt.Sprintf("the stack does not own it, and its %s tag does not name the stack", consentTag)
	case f.phase == rollingBack:
		return "the operation that is rolling back did not create it"
	case f.phase == cleaningUp && f.owned:
		return "the stack still lists it"
	case f.phase == cleaningUp:
		return "this update did not replace it, and no running change set removes it"
	default:
		return "the stack is not being deleted, rolled back or cleaned up"
	}
}

// forecast is what is known of a repository while its stack is being deployed.
type forecast struct {
	owned, consent, missing bool
	// failed means that the records or the tags could not be read.
	failed   bool
	policies policies
}

// onStackDelete is the attribute of that name.
func (f forecast) onStackDelete() string {
	if f.failed || f.owned && f.policies.deletion == policyUnknown {
		return "unknown"
	}
	if empty, _ := decide(facts{phase: deleting, onceComplete: true, owned: f.owned, consent: f.consent, policy: f.policies.deletion}); empty {
		return "delete"
	}
	return "keep"
}
