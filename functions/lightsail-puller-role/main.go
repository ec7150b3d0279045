// Command lightsail-puller-role is the function behind Custom::LightsailImagePullerRole.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/lightsailpullerrole"
	"stackhand/internal/state/dynamotable"
)

func main() {
	customresource.Start(func(cfg aws.Config, settings customresource.Settings) *customresource.Handler {
		return lightsailpullerrole.New(cfg, lightsailpullerrole.Settings{
			Settings:      settings,
			Store:         dynamotable.Open(cfg, os.Getenv("STATE_TABLE"), settings.Local),
			ServicePrefix: os.Getenv("SERVICE_PREFIX"),
		})
	})
}
