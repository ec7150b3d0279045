package eksserviceaccounttrust

import (
	"strings"

	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

// StatementOf returns the role whose trust policy has a resource's statement, and that statement's Sid.
func StatementOf(resource state.Owner) (role, sid string) {
	return strings.TrimPrefix(resource.PhysicalID, idPrefix), sharedpolicy.Sid(sidPrefix, resource.StackID, resource.LogicalID)
}
