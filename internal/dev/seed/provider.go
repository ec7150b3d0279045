package seed

import (
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/provider"
)

// Provider puts every resource's handler behind its export. function gives all
// but the Handler. Repair is apart: see sandbox.Cloud.ProvideRepair.
func Provider(cloud *sandbox.Cloud, settings provider.Settings, function sandbox.Function) {
	settings.Transport = cloud
	for _, resource := range provider.Resources {
		function.Handler = resource.New(cloud.Config(), settings)
		cloud.Provide(resource.Type, function)
	}
}
