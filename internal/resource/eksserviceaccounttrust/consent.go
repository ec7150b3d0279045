package eksserviceaccounttrust

import (
	"fmt"
	"slices"
	"strings"

	"stackhand/internal/iam/iamrole"
)

// ConsentTag lists, separated by spaces, the clusters that a role may trust.
const ConsentTag = "stackhand:eks-cluster"

// checkConsent says why a role's trust policy may not be written. To remove
// trust, any cluster in the tag will do: pass "".
func (r *resource) checkConsent(role iamrole.Role, cluster string) error {
	var problem string
	switch clusters := strings.Fields(role.Tag(ConsentTag)); {
	case cluster == "" && len(clusters) == 0:
		problem = "put back its tag " + ConsentTag + ", or remove the statement yourself"
	case len(clusters) == 0:
		problem = fmt.Sprintf("tag it %s=%s", ConsentTag, cluster)
	case cluster != "" && !slices.Contains(clusters, cluster):
		problem = fmt.Sprintf("its tag %s is %q, which does not name cluster %q (separate several with spaces)", ConsentTag, role.Tag(ConsentTag), cluster)
	}
	return role.CheckConsent(r.boundary, problem)
}
