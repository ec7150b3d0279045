// Command repair is the function that restores grants and puller roles after
// CloudFormation updates a repository or a container service.
package main

import (
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/repair"
	"stackhand/internal/state/dynamotable"
)

func main() {
	cfg, settings := customresource.Environment()
	lambda.Start(repair.New(cfg, repair.Settings{
		Settings:      settings,
		Store:         dynamotable.Open(cfg, os.Getenv("STATE_TABLE"), settings.Local),
		ServicePrefix: os.Getenv("SERVICE_PREFIX"),
	}))
}
