// Package provider is the one list of resource types and their constructors,
// for the CLI, the sandbox and the tests. No function imports it, since each
// links only its own resource.
package provider

import (
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/ecrautodelete"
	"stackhand/internal/resource/ecrpullaccess"
	"stackhand/internal/resource/ecstaskaccess"
	"stackhand/internal/resource/eksserviceaccounttrust"
	"stackhand/internal/resource/lightsaildeployment"
	"stackhand/internal/resource/lightsailpullerrole"
	"stackhand/internal/resource/repair"
	"stackhand/internal/state"
)

// Settings configures every function. The strings are the provider stack's parameters.
type Settings struct {
	customresource.Settings
	Store *state.Store

	RepositoryPrefix, ServicePrefix, TrustedAccounts, RequiredPermissionsBoundary string
}

// Resource is one resource type.
type Resource struct {
	Type string
	// Function is its folder under functions/ and events/.
	Function string
	New      func(aws.Config, Settings) *customresource.Handler
	// Check says what its function would find wrong with these properties.
	Check func(json.RawMessage) error
}

// Resources lists every type. One that is listed here must pass the conformance suite.
var Resources = []Resource{
	{
		Type: ecrautodelete.Type, Function: "ecr-auto-delete", Check: check[ecrautodelete.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return ecrautodelete.New(cfg, ecrautodelete.Settings{Settings: s.Settings, RepositoryPrefix: s.RepositoryPrefix})
		},
	},
	{
		Type: lightsailpullerrole.Type, Function: "lightsail-puller-role", Check: check[lightsailpullerrole.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return lightsailpullerrole.New(cfg, lightsailpullerrole.Settings{Settings: s.Settings, Store: s.Store, ServicePrefix: s.ServicePrefix})
		},
	},
	{
		Type: ecrpullaccess.Type, Function: "ecr-pull-access", Check: check[ecrpullaccess.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return ecrpullaccess.New(cfg, ecrpullaccess.Settings{Settings: s.Settings, Store: s.Store, RepositoryPrefix: s.RepositoryPrefix, TrustedAccounts: s.TrustedAccounts})
		},
	},
	{
		Type: lightsaildeployment.Type, Function: "lightsail-deployment", Check: check[lightsaildeployment.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return lightsaildeployment.New(cfg, lightsaildeployment.Settings{Settings: s.Settings, ServicePrefix: s.ServicePrefix})
		},
	},
	{
		Type: ecstaskaccess.Type, Function: "ecs-task-access", Check: check[ecstaskaccess.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return ecstaskaccess.New(cfg, ecstaskaccess.Settings{Settings: s.Settings, Store: s.Store, RequiredPermissionsBoundary: s.RequiredPermissionsBoundary})
		},
	},
	{
		Type: eksserviceaccounttrust.Type, Function: "eks-service-account-trust", Check: check[eksserviceaccounttrust.Properties],
		New: func(cfg aws.Config, s Settings) *customresource.Handler {
			return eksserviceaccounttrust.New(cfg, eksserviceaccounttrust.Settings{Settings: s.Settings, Store: s.Store, RequiredPermissionsBoundary: s.RequiredPermissionsBoundary})
		},
	},
}

// NewRepair returns the repair function's handler.
func NewRepair(cfg aws.Config, s Settings) *repair.Handler {
	return repair.New(cfg, repair.Settings{Settings: s.Settings, Store: s.Store, ServicePrefix: s.ServicePrefix})
}

func check[P customresource.Properties](properties json.RawMessage) error {
	_, err := customresource.Decode[P](properties)
	return err
}
