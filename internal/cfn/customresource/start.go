package customresource

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"

	"stackhand/internal/base/parallel"
)

// idleConnections exceeds the calls that any function has in flight, so that
// none pays for a new TLS handshake.
const idleConnections = 64

// Start runs a function's handler in Lambda, and never returns. If the handler
// cannot be built, every request is answered FAILED with the cause: exiting
// would leave the stack waiting for an hour.
func Start(build func(aws.Config, Settings) (*Handler, error)) {
	lambda.Start(fromEnvironment(build))
}

func fromEnvironment(build func(aws.Config, Settings) (*Handler, error)) *Handler {
	cfg, settings, err := Environment()
	var handler *Handler
	if err == nil {
		err = parallel.Recovering(context.Background(), func(context.Context) (err error) {
			handler, err = build(cfg, settings)
			return err
		})
	}
	if err != nil {
		return &Handler{settings: settings, prepare: func(*event, *gate) (*job, error) {
			return nil, fmt.Errorf("the function could not start: %w", err)
		}}
	}
	return handler
}

// Environment reads a function's AWS configuration and settings from its
// variables. The settings are usable even with an error.
func Environment() (aws.Config, Settings, error) {
	local, _ := strconv.ParseBool(os.Getenv("AWS_SAM_LOCAL")) // anything else is Lambda
	settings := Settings{Local: local, Log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = idleConnections
	})
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client))
	return cfg, settings, err
}
