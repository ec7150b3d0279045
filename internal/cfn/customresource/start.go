package customresource

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"stackhand/internal/base/parallel"
)

const (
	// idleConnections exceeds the calls that any function has in flight, so that
	// none pays for a new TLS handshake.
	idleConnections = 64
	// sampleAccount is the account in the sample events, which AWS gives to nobody.
	sampleAccount = "123456789012"
)

// Start runs a function's handler in Lambda, and never returns. If the handler
// cannot be built, every request is answered FAILED with the cause: exiting
// would leave the stack waiting for an hour.
func Start(build func(aws.Config, Settings) *Handler) {
	lambda.Start(fromEnvironment(build))
}

func fromEnvironment(build func(aws.Config, Settings) *Handler) *Handler {
	cfg, settings := Environment()
	handler := &Handler{settings: settings}
	if err := parallel.Recovering(context.Background(), func(context.Context) error { handler = build(cfg, settings); return nil }); err != nil {
		handler.broken = fmt.Errorf("the function could not start: %w", err)
	}
	return handler
}

// Environment reads a function's AWS configuration and settings from the
// variables that Lambda and sam local invoke set. The SDK's own loader also
// knows profiles and single sign-on, and links four more clients for them.
func Environment() (aws.Config, Settings) {
	local, _ := strconv.ParseBool(os.Getenv("AWS_SAM_LOCAL")) // anything else is Lambda
	keys := aws.Credentials{AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN")}
	cfg := aws.Config{
		Region:      cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		HTTPClient:  awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = idleConnections }).Freeze(),
	}
	if endpoint := os.Getenv("AWS_ENDPOINT_URL"); endpoint != "" {
		cfg.BaseEndpoint = &endpoint
	}
	return cfg, Settings{Local: local, Log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
}

// RefuseSample fails for a sample event that sam local invoke is about to take
// to the developer's real account, where nothing would check it against a stack.
func (s Settings) RefuseSample(cfg aws.Config, stackID string) error {
	if !s.Local || cfg.BaseEndpoint != nil || !strings.Contains(stackID, ":"+sampleAccount+":") {
		return nil
	}
	return fmt.Errorf("this is a sample event (account %s), and with no AWS_ENDPOINT_URL it would reach your real account: "+
		"run `stackhand sandbox`, and use the sam local invoke command that it prints", sampleAccount)
}
