package customresource

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestAFunctionThatCannotStartStillAnswers(t *testing.T) {
	const event = `{"RequestType": "Create", "LogicalResourceId": "Widget", "StackId": "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1"}`
	for _, test := range []struct {
		profile string
		build   func(aws.Config, Settings) (*Handler, error)
		want    string
	}{
		{build: func(aws.Config, Settings) (*Handler, error) { return nil, errors.New("no table") }, want: "no table"},
		{build: func(aws.Config, Settings) (*Handler, error) { panic("boom") }, want: "boom"},
		{profile: "absent", want: "absent"},
	} {
		for name, value := range map[string]string{
			"AWS_SAM_LOCAL": "true", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": test.profile,
			"AWS_CONFIG_FILE": "none", "AWS_SHARED_CREDENTIALS_FILE": "none",
		} {
			t.Setenv(name, value)
		}
		body, err := fromEnvironment(test.build).Invoke(t.Context(), []byte(event))
		for _, want := range []string{`"FAILED"`, "the function could not start", test.want} {
			if err != nil || !strings.Contains(string(body), want) {
				t.Errorf("Invoke() = %s, %v; want %s", body, err, want)
			}
		}
	}
}
