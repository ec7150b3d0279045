package seed

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/provider"
)

const (
	// Version is the provider stack's Version output.
	Version = "0.2.0"
	// StateTable is the physical id of its StateTable.
	StateTable = "state"
)

// Provider puts every resource's handler behind its export, and shows the
// provider's stack. function gives all but the Handler. Repair is apart: see
// sandbox.Cloud.ProvideRepair.
func Provider(cloud *sandbox.Cloud, settings provider.Settings, function sandbox.Function) {
	settings.Transport = cloud
	for _, resource := range provider.Resources {
		function.Handler = resource.New(cloud.Config(), settings)
		cloud.Provide(resource.Type, function)
	}

	cloud.SetOutput(sandbox.ProviderStack, sandbox.Output{Key: "Version", Value: Version})
	cloud.EditRecords(sandbox.ProviderStack, func(r *sandbox.Records) {
		r.Status, r.Created = types.StackStatusCreateComplete, time.Now()
		r.Parameters = []sandbox.Parameter{
			{Key: "RepositoryPrefix", Value: settings.RepositoryPrefix},
			{Key: "ServicePrefix", Value: settings.ServicePrefix},
			{Key: "TrustedAccounts", Value: settings.TrustedAccounts},
			{Key: "EnableECSTaskAccess", Value: "true"},
			{Key: "EnableEKSTrust", Value: "true"},
			{Key: "RequiredPermissionsBoundary", Value: settings.RequiredPermissionsBoundary},
		}
		r.Resources = []sandbox.Event{{LogicalID: "StateTable", Type: "AWS::DynamoDB::Table", PhysicalID: StateTable, Status: "CREATE_COMPLETE", Time: r.Created}}
	})
}
