package lightsaildeployment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/consent"
	"stackhand/internal/ecs/valuefrom"
)

const secretsAtOnce = 8

// slot is one of a container's Secrets.
type slot struct{ container, variable string }

// secretValues holds what Secrets stand for. They go to Lightsail and nowhere
// else: no error in this file quotes a value, or an error from parsing one.
type secretValues map[slot]string

// readSecrets reads all the Secrets, and reports every one that it cannot.
func (a *attempt) readSecrets(ctx context.Context) (secretValues, error) {
	// Keys of one secret share a read, so that a rotation cannot come between a user name and its password.
	bySource := map[valuefrom.Secret][]slot{}
	var reads []func(context.Context) error
	var mu sync.Mutex
	values := secretValues{}
	keep := func(at slot, value string, err error) error {
		if err != nil {
			return fmt.Errorf("secret variable %q of container %q: %w", at.variable, at.container, err)
		}
		mu.Lock()
		defer mu.Unlock()
		values[at] = value
		return nil
	}

	keys := map[slot]string{}
	for at, text := range a.req.Properties.secrets() {
		reference, _ := valuefrom.Parse(text) // Validate has refused any other
		if reference.Secret == nil {
			reads = append(reads, func(ctx context.Context) error {
				value, err := a.readParameter(ctx, *reference.Parameter)
				return keep(at, value, err)
			})
			continue
		}
		source := *reference.Secret
		keys[at], source.Key = source.Key, ""
		bySource[source] = append(bySource[source], at)
	}
	for source, slots := range bySource {
		reads = append(reads, func(ctx context.Context) (problems error) {
			whole, err := a.readSecret(ctx, source)
			if err != nil {
				return keep(slots[0], "", err)
			}
			for _, at := range slots {
				value, err := member(whole, keys[at])
				problems = errors.Join(problems, keep(at, value, err))
			}
			return problems
		})
	}
	return values, parallel.Each(ctx, secretsAtOnce, reads, func(ctx context.Context, read func(context.Context) error) error { return read(ctx) })
}

func (a *attempt) readSecret(ctx context.Context, s valuefrom.Secret) (string, error) {
	region, err := a.regionOf(s.Location)
	if err != nil {
		return "", err
	}
	there := func(o *secretsmanager.Options) { o.Region = region }
	id := s.Name
	if s.Account != "" {
		id = s.ARN("secretsmanager", "secret:"+s.Name).String()
	}
	// This also completes a partial ARN, which a policy's condition may not see through.
	described, err := a.secrets.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &id}, there)
	if err != nil {
		return "", explainRead(err, "secret", id)
	}
	target := consent.Target{Kind: consent.Secret, Name: aws.ToString(described.Name), ARN: aws.ToString(described.ARN), Region: region}
	for _, tag := range described.Tags {
		if aws.ToString(tag.Key) == consent.DeployTag {
			target.Listed = aws.ToString(tag.Value)
		}
	}
	if err := consent.Check(ctx, a.stacks, a.req, target); err != nil {
		return "", err
	}

	out, err := a.secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{
		SecretId: described.ARN, VersionStage: ifSet(s.Stage), VersionId: ifSet(s.VersionID),
	}, there)
	if err != nil {
		return "", explainRead(err, "that version of secret", target.ARN)
	}
	if out.SecretString == nil {
		return "", fmt.Errorf("secret %q is binary, and an environment variable holds only text", target.Name)
	}
	return *out.SecretString, nil
}

func (a *attempt) readParameter(ctx context.Context, p valuefrom.Parameter) (string, error) {
	region, err := a.regionOf(p.Location)
	if err != nil {
		return "", err
	}
	there := func(o *ssm.Options) { o.Region = region }
	name := p.Path
	if strings.Contains(name, "/") { // only a name in a hierarchy needs the slash
		name = "/" + name
	}
	tags, err := a.parameters.ListTagsForResource(ctx, &ssm.ListTagsForResourceInput{ResourceType: ssmtypes.ResourceTypeForTaggingParameter, ResourceId: &name}, there)
	if err != nil && p.Account == "" {
		return "", explainBareName(err)
	}
	if err != nil {
		return "", explainRead(err, "parameter", name)
	}
	target := consent.Target{Kind: consent.Parameter, Name: name, Region: region}
	for _, tag := range tags.TagList {
		if aws.ToString(tag.Key) == consent.DeployTag {
			target.Listed = aws.ToString(tag.Value)
		}
	}
	if err := consent.Check(ctx, a.stacks, a.req, target); err != nil {
		return "", err
	}

	if p.Selector != "" {
		name += ":" + p.Selector
	}
	out, err := a.parameters.GetParameter(ctx, &ssm.GetParameterInput{Name: &name, WithDecryption: aws.Bool(true)}, there)
	if err != nil {
		return "", explainRead(err, "parameter", name)
	}
	return aws.ToString(out.Parameter.Value), nil
}

// regionOf refuses another account, whose tags would not be naming this account's stacks.
func (a *attempt) regionOf(at valuefrom.Location) (string, error) {
	if at.Account != "" && at.Account != a.req.Stack.Account {
		return "", fmt.Errorf("it is in account %s, and only this account's secrets and parameters are read", at.Account)
	}
	return cmp.Or(at.Region, a.req.Stack.Region), nil
}

// member returns one member of a JSON object, or all the text if key is empty.
func member(text, key string) (string, error) {
	if key == "" {
		return text, nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &members) != nil {
		return "", fmt.Errorf("the secret is not a JSON object, so it has no key %q", key)
	}
	raw, found := members[key]
	if !found {
		return "", fmt.Errorf("the secret has no key %q", key)
	}
	var value string
	if json.Unmarshal(raw, &value) != nil {
		return string(raw), nil // such as a port's number
	}
	return value, nil
}

func explainRead(err error, what, id string) error {
	switch awscall.Code(err) {
	case "ResourceNotFoundException", "InvalidResourceId", "ParameterNotFound", "ParameterVersionNotFound":
		return fmt.Errorf("%s %q %w", what, id, awscall.ErrMissing)
	}
	return awscall.Explain(err, id)
}

// explainBareName quotes neither the name nor AWS's message. Any text passes
// for a bare name, so it may be the secret's value, given by mistake.
func explainBareName(err error) error {
	if errors.Is(explainRead(err, "", ""), awscall.ErrMissing) {
		return fmt.Errorf("the parameter that ValueFrom names %w: it takes a parameter's name or ARN, or a secret's ARN", awscall.ErrMissing)
	}
	return reworded{err, "ssm:ListTagsForResource on the parameter that ValueFrom names: " + cmp.Or(awscall.Code(err), "no reply")}
}

func ifSet(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
