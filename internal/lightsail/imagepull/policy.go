package imagepull

import (
	"fmt"

	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
)

// Policy decides whether a repository's policy, which is empty if it has none, lets a puller role pull.
func Policy(policy, repository, _, roleARN string) Verdict {
	doc, err := sharedpolicy.Parse(policy)
	if err != nil {
		return Verdict{Status: Unknown, Message: err.Error()}
	}
	for _, action := range ecrpolicy.PullActions {
		if !doc.MayAllow(roleARN, action) {
			return Verdict{
				Status:  Blocked,
				Message: fmt.Sprintf("the policy of %q does not allow %s to %s", repository, action, roleARN),
				Fix:     "depend on a Custom::ECRPullAccess, or change its Revision",
			}
		}
	}
	return Verdict{Message: fmt.Sprintf("the policy of %q lets the puller role pull", repository)}
}
