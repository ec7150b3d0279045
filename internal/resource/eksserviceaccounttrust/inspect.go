package eksserviceaccounttrust

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

// StatementOf returns the role whose trust policy has a resource's statement, and that statement's Sid.
func StatementOf(resource state.Owner) (role, sid string) {
	return strings.TrimPrefix(resource.PhysicalID, idPrefix), sharedpolicy.Sid(sidPrefix, resource.StackID, resource.LogicalID)
}

// Wanted returns the statement that a resource with these properties would write now.
func Wanted(ctx context.Context, api eks.DescribeClusterAPIClient, stack stackrecord.ID, logicalID string, p Properties) (sharedpolicy.Statement, error) {
	wanted, err := (&resource{eks: api}).wantedTrust(ctx, request{Stack: stack, LogicalID: logicalID, Properties: p.trimmed()})
	return wanted.statement, err
}
