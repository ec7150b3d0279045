// Command ecr-pull-access is the function behind Custom::ECRPullAccess.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/ecrpullaccess"
	"stackhand/internal/state/dynamotable"
)

func main() {
	customresource.Start(func(cfg aws.Config, settings customresource.Settings) *customresource.Handler {
		return ecrpullaccess.New(cfg, ecrpullaccess.Settings{
			Settings:         settings,
			Store:            dynamotable.Open(cfg, os.Getenv("STATE_TABLE"), settings.Local),
			RepositoryPrefix: os.Getenv("REPOSITORY_PREFIX"),
			TrustedAccounts:  os.Getenv("TRUSTED_ACCOUNTS"),
		})
	})
}
