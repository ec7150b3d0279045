package customresource

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"stackhand/internal/base/awscall"
)

// invokeAsync makes one attempt at Lambda's Invoke, and fails as the SDK would.
// Linking Lambda's client for this one rare call would slow every cold start.
func invokeAsync(ctx context.Context, cfg aws.Config, functionARN string, payload []byte) error {
	req, err := signedInvoke(ctx, cfg, functionARN, payload)
	if err != nil {
		return err
	}
	resp, err := cfg.HTTPClient.Do(req)
	if err != nil {
		return &smithy.OperationError{ServiceID: "Lambda", OperationName: "Invoke", Err: awscall.MarkPassing(err)}
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	message, _ := io.ReadAll(io.LimitReader(resp.Body, 512)) // the status says enough without it
	code, _, _ := strings.Cut(resp.Header.Get("X-Amzn-Errortype"), ":")
	err = &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: resp}, Err: &smithy.GenericAPIError{Code: code, Message: string(message)}}
	if mayPass(resp.StatusCode) || strings.HasPrefix(code, "Throttl") {
		err = awscall.MarkPassing(err)
	}
	return &smithy.OperationError{ServiceID: "Lambda", OperationName: "Invoke", Err: err}
}

func signedInvoke(ctx context.Context, cfg aws.Config, functionARN string, payload []byte) (*http.Request, error) {
	// In every partition, Lambda's host differs from CloudFormation's in the first label only.
	endpoint, err := cloudformation.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, cloudformation.EndpointParameters{Region: &cfg.Region, Endpoint: cfg.BaseEndpoint})
	if err != nil {
		return nil, err
	}
	address := strings.Replace(endpoint.URI.JoinPath("2015-03-31/functions", functionARN, "invocations").String(), "//cloudformation.", "//lambda.", 1)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Amz-Invocation-Type", "Event")
	// As the SDK does, so that Lambda can count the chain of invocations.
	if trace, ok := ctx.Value("x-amzn-trace-id").(string); ok && trace != "" {
		req.Header.Set("X-Amzn-Trace-Id", trace)
	}
	// The SDK escapes these in an ARN, and the signature covers the path as it is spelt.
	req.URL.RawPath = strings.NewReplacer(":", "%3A", "$", "%24").Replace(req.URL.EscapedPath())
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	return req, v4.NewSigner().SignHTTP(ctx, credentials, req, fmt.Sprintf("%x", sha256.Sum256(payload)), "lambda", cfg.Region, time.Now())
}
