package imagepull

import (
	"fmt"

	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/evaluator"
)

// Policy decides whether a repository's policy, which is empty if it has none,
// lets a puller role pull. The role's own policies are Lightsail's, and allow it.
func Policy(policy, repository, repositoryARN, roleARN string) Verdict {
	parsed := evaluator.Parse(fmt.Sprintf("the policy of %q", repository), policy)
	verdict := Verdict{Message: parsed.Name + " lets the puller role pull"}
	for _, action := range ecrpolicy.PullActions {
		switch decision := parsed.Admits(evaluator.Request{Principal: roleARN, Action: action, Resource: repositoryARN}); {
		case decision.Obstacle == evaluator.ExplicitDeny:
			return Verdict{
				Status:  Blocked,
				Message: fmt.Sprintf("%s may not call %s: %s", roleARN, action, decision.Reason),
				Fix:     "exempt the role from that statement, since no grant overrides a Deny",
			}
		case decision.Verdict == evaluator.Denied:
			return Verdict{
				Status:  Blocked,
				Message: fmt.Sprintf("%s does not allow %s to %s", parsed.Name, action, roleARN),
				Fix:     "depend on a Custom::ECRPullAccess, or change its Revision",
			}
		case decision.Verdict == evaluator.Unknown:
			verdict = Verdict{
				Status:  Unknown,
				Message: fmt.Sprintf("cannot tell whether the puller role may call %s: %s", action, decision.Reason),
				Fix:     "a deployment will show whether it can",
			}
		}
	}
	return verdict
}
