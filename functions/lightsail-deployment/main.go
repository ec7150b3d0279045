// Command lightsail-deployment is the function behind Custom::LightsailDeployment.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/lightsaildeployment"
)

func main() {
	customresource.Start(func(cfg aws.Config, settings customresource.Settings) *customresource.Handler {
		return lightsaildeployment.New(cfg, lightsaildeployment.Settings{
			Settings:      settings,
			ServicePrefix: os.Getenv("SERVICE_PREFIX"),
		})
	})
}
