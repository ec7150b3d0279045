package taskfile

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecs/taskaccess"
)

var errPlaceholder = errors.New("an unexpanded placeholder: pass the file as it is after templating")

// placeholder matches ${X}, $(X), #{X}, %{X}, {{X}}, <X>, $X, %X%, @X@ and __X__.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\{\{[^{}]*\}\}|[$#%]?\{[^{}]*\}|\$\([^)]*\)|<[^<>]*>|\$[A-Za-z_]\w*|%[A-Z_]{3,}%|@[A-Z_]{3,}@|\b__[A-Z][A-Z0-9_]*__\b`)
})

// checkNames fails if a name that decides a grant is not the real one.
func checkNames(def taskaccess.Definition) error {
	var problems []error
	check := func(where string, names ...string) {
		for _, name := range names {
			if found := placeholder().FindString(name); found != "" {
				problems = append(problems, fmt.Errorf("%s: %q is %w", where, found, errPlaceholder))
			} else if strings.ContainsFunc(name, func(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsPrint(r) }) {
				problems = append(problems, fmt.Errorf("%s: %+q has a character that is invisible or is not UTF-8", where, name))
			}
		}
	}
	check("executionRoleArn", def.ExecutionRoleArn)
	check("taskRoleArn", def.TaskRoleArn)
	for i, c := range def.ContainerDefinitions {
		where := fmt.Sprintf("containerDefinitions[%d].", i)
		repository := withoutTag(c.Image)
		if name := path.Base(repository); name != strings.ToLower(name) && !placeholder().MatchString(repository) {
			// No repository's name has a capital, so this is the likes of IMAGE_URI.
			problems = append(problems, fmt.Errorf("%simage: %q is not a repository's name, so it is taken for %w", where, name, errPlaceholder))
		}
		check(where+"image", repository)
		check(where+"repositoryCredentials", c.RepositoryCredentials.CredentialsParameter)
		check(where+"credentialSpecs", c.CredentialSpecs...)
		log, firelens := c.LogConfiguration, c.FirelensConfiguration.Options
		check(where+"logConfiguration", log.LogDriver, log.Options.Group, log.Options.Region, log.Options.CreateGroup)
		check(where+"firelensConfiguration", firelens.FileType)
		if strings.EqualFold(firelens.FileType, "s3") {
			check(where+"firelensConfiguration", firelens.FileValue)
		}
		for _, s := range slices.Concat(c.Secrets, log.SecretOptions) {
			check(where+"valueFrom", s.ValueFrom)
		}
		for _, file := range c.EnvironmentFiles {
			check(where+"environmentFiles", file.Value)
		}
	}
	for i, v := range def.Volumes {
		if efs := v.EfsVolumeConfiguration; efs != nil {
			check(fmt.Sprintf("volumes[%d].efsVolumeConfiguration", i), efs.FileSystemID, efs.AuthorizationConfig.AccessPointID)
		}
	}
	return errors.Join(problems...)
}

// withoutTag drops an image's tag or digest, which pipelines fill in last and
// which no grant depends on.
func withoutTag(image string) string {
	name := strings.LastIndex(image, "/") + 1
	if tag := strings.IndexAny(image[name:], ":@"); tag > 0 && !strings.ContainsAny(image[:name+tag], "{<(") {
		return image[:name+tag]
	}
	return image
}

// Clue is what a file says of its task's region or account.
type Clue struct {
	// Value is empty if the file does not reveal it.
	Value string
	// Assumed means that it is only where all of the task's resources are.
	Assumed bool
}

// Home returns where the task runs. A task may use another region's or
// account's resources, so they count only if they all agree. Images do not
// count alone, since they are so often shared.
func (f File) Home() (region, account Clue) {
	var regions, accounts, imageRegions, imageAccounts []string
	note := func(text string) {
		a, _ := arn.Parse(text) // a bare name says nothing
		regions, accounts = append(regions, a.Region), append(accounts, a.AccountID)
	}
	for _, c := range f.ContainerDefinitions {
		for _, s := range slices.Concat(c.Secrets, c.LogConfiguration.SecretOptions) {
			note(s.ValueFrom)
		}
		note(c.RepositoryCredentials.CredentialsParameter)
		regions = append(regions, c.LogConfiguration.Options.Region)
		image, _ := ecrname.ParseImage(c.Image)
		imageRegions, imageAccounts = append(imageRegions, image.Region), append(imageAccounts, image.Account)
	}
	region, account = unanimous(regions, imageRegions), unanimous(accounts, imageAccounts)

	for _, text := range []string{f.TaskRoleArn, f.ExecutionRoleArn, f.TaskDefinitionArn} {
		a, _ := arn.Parse(text)
		if a.Region != "" {
			region = Clue{Value: a.Region}
		}
		if a.AccountID != "" {
			account = Clue{Value: a.AccountID}
		}
	}
	return region, account
}

func unanimous(votes, seconds []string) Clue {
	votes = slices.DeleteFunc(votes, func(vote string) bool { return vote == "" })
	if len(votes) == 0 || slices.ContainsFunc(slices.Concat(votes, seconds), func(vote string) bool { return vote != "" && vote != votes[0] }) {
		return Clue{}
	}
	return Clue{Value: votes[0], Assumed: true}
}
