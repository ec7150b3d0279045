// Command ecr-auto-delete is the function behind Custom::ECRAutoDeleteImages.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/ecrautodelete"
)

func main() {
	customresource.Start(func(cfg aws.Config, settings customresource.Settings) *customresource.Handler {
		return ecrautodelete.New(cfg, ecrautodelete.Settings{Settings: settings, RepositoryPrefix: os.Getenv("REPOSITORY_PREFIX")})
	})
}
