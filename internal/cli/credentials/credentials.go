// Package credentials is how every command finds its AWS credentials.
//
// It is the SDK's order with two changes, both of which stop a pod from acting
// as its node without anyone noticing: a profile without credentials does not
// hide the service account, and instance metadata is off limits in a pod.
package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Flags is embedded in every command that calls AWS.
type Flags struct {
	Profile       string `help:"Profile in the shared AWS config. One without credentials supplies only its settings." placeholder:"NAME"`
	Region        string `help:"AWS region, if not that of AWS_REGION or the profile." placeholder:"REGION"`
	AllowNodeRole bool   `help:"In a Kubernetes pod, allow the node's credentials from instance metadata."`
}

// ErrNoRegion means that no flag, variable or profile names a region.
var ErrNoRegion = errors.New("no region: pass --region, or set AWS_REGION")

// fallbackRegion lets STS say who the caller is when no region is set.
const fallbackRegion = "us-east-1"

// Choice is where credentials will come from. Nothing has been fetched yet.
type Choice struct {
	Config aws.Config
	Source Source
	// Warnings names settings that are half made, or that hide others.
	Warnings []string
	// NoRegion means that Config has a region that is good only for STS.
	NoRegion bool
}

// Load returns the configuration for a command's clients. It calls nobody.
func (f Flags) Load(ctx context.Context) (aws.Config, error) {
	choice, err := f.Choose(ctx)
	switch {
	case err != nil:
		for _, warning := range choice.Warnings {
			err = fmt.Errorf("%w\n%s", err, warning)
		}
		return aws.Config{}, err
	case choice.NoRegion:
		return aws.Config{}, ErrNoRegion
	}
	return choice.Config, nil
}

// Choose is Load with its reasons. The warnings are set even with an error.
func (f Flags) Choose(ctx context.Context) (Choice, error) {
	cfg, err := f.load(ctx, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	if err != nil {
		return Choice{}, err
	}
	s := newSettings(f, cfg)
	source := s.source()
	choice := Choice{Source: source, Warnings: s.warnings(source), NoRegion: !s.hasRegion()}

	role, _ := arn.Parse(source.WebIdentityRole) // STS judges the rest of it
	switch {
	case source.Kind == InstanceMetadata && f.metadataOffLimits():
		return choice, s.nodeRoleRefusal(source)
	case source.Kind == WebIdentity && source.WebIdentityRole == "":
		return choice, errors.New("web identity needs a role: set AWS_ROLE_ARN, or annotate the service account with " + roleAnnotation + " and recreate the pod")
	case choice.NoRegion && strings.HasPrefix(role.Partition, "aws-"):
		return choice, ErrNoRegion // the fallback is in another partition
	}

	provider, err := f.provider(ctx, cfg, s.env, source)
	if err != nil {
		return choice, err
	}
	choice.Config = cfg
	choice.Config.Credentials = explained{provider, source}
	return choice, nil
}

func (f Flags) load(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	if f.metadataOffLimits() {
		// Choose refuses first. This holds even if a later SDK changes its order.
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	cfg, err := config.LoadDefaultConfig(ctx, append(options,
		config.WithSharedConfigProfile(f.Profile),
		config.WithRegion(f.Region),
		config.WithDefaultRegion(fallbackRegion),
		// The mode "auto" would ask instance metadata for its region.
		config.WithDefaultsMode(aws.DefaultsModeStandard),
	)...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	return cfg, nil
}

func (f Flags) provider(ctx context.Context, cfg aws.Config, env config.EnvConfig, source Source) (aws.CredentialsProvider, error) {
	client := sts.NewFromConfig(cfg)
	webIdentity := func(o *stscreds.WebIdentityRoleOptions) {
		o.Client, o.TokenRetriever = exchanger{client}, tokenFile(source.TokenFile)
	}

	// The SDK skips these two whenever a profile is named.
	switch {
	case source.Profile == "" && source.Kind == Keys:
		return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return env.Credentials, nil }), nil
	case source.Profile == "" && source.Kind == WebIdentity:
		return aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(nil, source.WebIdentityRole, nil, webIdentity,
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = env.RoleSessionName })), nil
	}

	chain, err := f.load(ctx,
		config.WithWebIdentityRoleCredentialOptions(webIdentity),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			// The SDK builds this client before it has read AWS_ENDPOINT_URL.
			if early, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.NewFromConfig(cfg, func(o *sts.Options) { o.Credentials = early.Options().Credentials })
			}
		}),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) {
			if path := os.Getenv(containerTokenVariable); path != "" {
				o.AuthorizationTokenProvider = tokenFile(path)
			}
		}),
	)
	if _, ok := errors.AsType[config.AssumeRoleTokenProviderNotSetError](err); ok {
		return nil, fmt.Errorf("profile %q needs an MFA code, which stackhand does not ask for: "+
			"set the variables that aws configure export-credentials --format env prints for it, and leave out --profile", source.Profile)
	}
	return chain.Credentials, err
}

// explained rewords the failures that the SDK words badly.
type explained struct {
	provider aws.CredentialsProvider
	source   Source
}

func (e explained) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := e.provider.Retrieve(ctx)
	if process, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(process.Error(), "parse failed") {
		// The SDK quotes the output, which may hold a key.
		err = errors.New("credential_process did not print the JSON that the SDK expects")
	}
	if err != nil && e.source.Kind == InstanceMetadata && e.source.Profile == "" {
		err = fmt.Errorf("found no credentials: pass --profile, or set AWS_PROFILE or access keys (instance metadata, the last resort, gave: %w)", err)
	}
	return found, err
}

func (f Flags) metadataOffLimits() bool { return inPod() && !f.AllowNodeRole }

func inPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }
