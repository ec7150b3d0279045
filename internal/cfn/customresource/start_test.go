package customresource

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const sampleEvent = `{"RequestType": "Create", "LogicalResourceId": "Widget", "StackId": "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1"}`

func TestAFunctionThatCannotStartStillAnswers(t *testing.T) {
	t.Setenv("AWS_SAM_LOCAL", "true")
	body, err := fromEnvironment(func(aws.Config, Settings) *Handler { panic("boom") }).Invoke(t.Context(), []byte(sampleEvent))
	for _, want := range []string{`"FAILED"`, "the function could not start", "boom"} {
		if err != nil || !strings.Contains(string(body), want) {
			t.Errorf("Invoke() = %s, %v; want %s", body, err, want)
		}
	}
}

// hosts notes where calls are going, and refuses them without sending any.
type hosts []string

func (h *hosts) Do(req *http.Request) (*http.Response, error) {
	*h = append(*h, req.URL.Host+req.URL.EscapedPath())
	return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
}

func inRegion(region string, client aws.HTTPClient) aws.Config {
	return aws.Config{Region: region, HTTPClient: client, Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
	})}
}

func TestOnlyASampleEventIsKeptFromTheRealAccount(t *testing.T) {
	withEndpoint := aws.Config{BaseEndpoint: aws.String("http://127.0.0.1:1")}
	local, sample, own := Settings{Local: true}, "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1", "arn:aws:cloudformation:us-east-1:111122223333:stack/shop/1"
	if local.RefuseSample(withEndpoint, sample) != nil || local.RefuseSample(aws.Config{}, own) != nil || (Settings{}).RefuseSample(aws.Config{}, sample) != nil {
		t.Error("refused an event that is bound for a sandbox, is the user's own, or is in Lambda")
	}
	var called hosts
	handler := &Handler{cfg: inRegion("us-east-1", &called), settings: local}
	body, err := handler.Invoke(t.Context(), []byte(sampleEvent))
	if err != nil || !strings.Contains(string(body), "run `stackhand sandbox`") || len(called) > 0 {
		t.Errorf("Invoke() = %s, %v after calls to %q", body, err, called)
	}
}

func TestAHopGoesToLambdaInEveryPartition(t *testing.T) {
	for region, host := range map[string]string{
		"eu-west-1": "lambda.eu-west-1.amazonaws.com", "cn-north-1": "lambda.cn-north-1.amazonaws.com.cn", "us-gov-west-1": "lambda.us-gov-west-1.amazonaws.com",
	} {
		var called hosts
		_ = invokeAsync(t.Context(), inRegion(region, &called), "arn:aws:lambda:r:1:function:f", nil) // it is refused
		if want := host + "/2015-03-31/functions/arn%3Aaws%3Alambda%3Ar%3A1%3Afunction%3Af/invocations"; len(called) != 1 || called[0] != want {
			t.Errorf("called %q, want %s", called, want)
		}
	}
}
