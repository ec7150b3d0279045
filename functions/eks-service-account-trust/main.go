// Command eks-service-account-trust is the function behind Custom::EKSServiceAccountTrust.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/eksserviceaccounttrust"
	"stackhand/internal/state/dynamotable"
)

func main() {
	customresource.Start(func(cfg aws.Config, settings customresource.Settings) *customresource.Handler {
		return eksserviceaccounttrust.New(cfg, eksserviceaccounttrust.Settings{
			Settings:                    settings,
			Store:                       dynamotable.Open(cfg, os.Getenv("STATE_TABLE"), settings.Local),
			RequiredPermissionsBoundary: os.Getenv("REQUIRED_PERMISSIONS_BOUNDARY"),
		})
	})
}
