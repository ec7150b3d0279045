package taskaccess

import (
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/ecr/ecrname"
)

// container grants what the ECS agent needs in order to start c.
func (d *derivation) container(cause string, c Container) {
	d.image(cause+": image", c.Image)
	d.logs(cause, c.LogConfiguration)
	for _, s := range c.Secrets {
		d.valueFrom(cause+": secret "+s.Name, s.ValueFrom)
	}
	for _, s := range c.LogConfiguration.SecretOptions {
		d.valueFrom(cause+": log option "+s.Name, s.ValueFrom)
	}
	if id := c.RepositoryCredentials.CredentialsParameter; id != "" {
		d.secret(cause+": registry credentials", id)
	}
	for _, file := range c.EnvironmentFiles {
		d.object(cause+": environment file", file.Value)
	}
	if config := c.FirelensConfiguration.Options; strings.EqualFold(config.FileType, "s3") {
		d.object(cause+": FireLens configuration", config.FileValue)
	}
	for _, spec := range c.CredentialSpecs {
		d.credentialSpec(cause+": credential spec", spec)
	}
}

func (d *derivation) image(cause, uri string) {
	image, private := ecrname.ParseImage(uri)
	if !private {
		if host, _, _ := strings.Cut(uri, "/"); strings.Contains(host, ".dkr.ecr") || strings.Contains(host, ".dkr-ecr") {
			d.problem(cause, "%q is not an ECR image's URI: it takes a 12-digit account, a region and a repository", uri)
		}
		return
	}
	repository := literal(arn.ARN{
		Partition: d.partition(image.Region), Service: "ecr", Region: image.Region, AccountID: image.Account,
		Resource: "repository/" + image.Repository,
	}.String())
	d.execution.allow(cause, "*", always, "ecr:GetAuthorizationToken")
	d.execution.allow(cause, repository, always, "ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer")
	for _, prefix := range d.PullThroughPrefixes {
		if strings.HasPrefix(image.Repository, strings.TrimSuffix(prefix, "/")+"/") {
			d.execution.allow(cause, repository, always, "ecr:BatchImportUpstreamImage", "ecr:CreateRepository")
		}
	}
}

func (d *derivation) logs(cause string, config LogConfiguration) {
	if strings.EqualFold(config.LogDriver, "awsfirelens") {
		d.warn("%s: what FireLens needs to deliver logs is not derived: grant it to the task role", cause)
	}
	if !strings.EqualFold(config.LogDriver, "awslogs") {
		return
	}
	cause += ": awslogs"
	options := config.Options
	var group arn.ARN
	switch {
	case options.Group == "" || arn.IsARN(options.Group):
		d.problem(cause, "awslogs-group must be a log group's name, not %q", options.Group)
		return
	case options.Region == "":
		group = d.own("logs", "log-group:"+options.Group)
	case regionPattern().MatchString(options.Region):
		group = d.ownIn(options.Region, "logs", "log-group:"+options.Group)
	default:
		d.problem(cause, "awslogs-region %q is not a region's name", options.Region)
		return
	}
	streams := literal(group.String()) + ":*"
	d.execution.allow(cause, streams, always, "logs:CreateLogStream", "logs:PutLogEvents")
	if create, _ := strconv.ParseBool(options.CreateGroup); create { // as the log driver reads it
		d.execution.allow(cause, streams, always, "logs:CreateLogGroup")
	}
}

func (d *derivation) object(cause, text string) {
	object, ok := parseARN(text, "s3")
	bucket := object
	var key string
	bucket.Resource, key, _ = strings.Cut(object.Resource, "/")
	if !ok || bucket.Resource == "" || key == "" {
		d.problem(cause, "%q is not an S3 object's ARN, such as arn:aws:s3:::bucket/key", text)
		return
	}
	d.execution.allow(cause, literal(object.String()), always, "s3:GetObject")
	d.execution.allow(cause, literal(bucket.String()), always, "s3:GetBucketLocation")
	d.readers[reader{service: "s3"}] = true
}

func (d *derivation) credentialSpec(cause, spec string) {
	form, location, _ := strings.Cut(spec, ":")
	if form == "credentialspecdomainless" {
		d.warn("%s: the secret that the file names is not derived: grant it to the execution role", cause)
	} else if form != "credentialspec" {
		d.problem(cause, "%q must start with credentialspec: or credentialspecdomainless:", spec)
		return
	}
	if _, inSSM := parseARN(location, "ssm"); inSSM {
		d.parameter(cause, location)
	} else {
		d.object(cause, location)
	}
}
