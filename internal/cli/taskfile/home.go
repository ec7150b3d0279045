package taskfile

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecs/taskaccess"
)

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
	region, account = unanimous(regions, imageRegions, taskaccess.IsRegion), unanimous(accounts, imageAccounts, taskaccess.IsAccount)

	for _, text := range []string{f.TaskRoleArn, f.ExecutionRoleArn, f.TaskDefinitionArn} {
		a, _ := arn.Parse(text)
		if taskaccess.IsRegion(a.Region) {
			region = Clue{Value: a.Region}
		}
		if taskaccess.IsAccount(a.AccountID) {
			account = Clue{Value: a.AccountID}
		}
	}
	return region, account
}

// unanimous counts no vote that is masked or empty.
func unanimous(votes, seconds []string, valid func(string) bool) Clue {
	votes = slices.DeleteFunc(votes, func(vote string) bool { return !valid(vote) })
	if len(votes) == 0 || slices.ContainsFunc(slices.Concat(votes, seconds), func(vote string) bool { return vote != "" && vote != votes[0] }) {
		return Clue{}
	}
	return Clue{Value: votes[0], Assumed: true}
}
