// Command repair is the function that restores grants and puller roles after
// CloudFormation updates a repository or a container service.
package main

import (
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/resource/repair"
	"stackhand/internal/state"
)

func main() {
	cfg, settings, err := customresource.Environment()
	if err != nil {
		settings.Log.Error("the function could not start", "error", err.Error())
		os.Exit(1)
	}
	lambda.Start(repair.New(cfg, repair.Settings{
		Log:           settings.Log,
		Store:         state.New(cfg, os.Getenv("STATE_TABLE"), settings.Local),
		ServicePrefix: os.Getenv("SERVICE_PREFIX"),
	}))
}
