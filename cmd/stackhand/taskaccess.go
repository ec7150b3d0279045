package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cli/credentials"
	"stackhand/internal/cli/taskfile"
	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/tasklookup"
)

type taskAccessCommand struct {
	Source string `arg:"" name:"FILE|ARN" help:"A task definition's ARN, or a JSON or YAML file, or - for standard input. A file is read offline, with no regard to AWS_REGION or a profile."`

	JSON                   bool     `help:"Print the policies as JSON, ready for IAM."`
	Account                string   `help:"The task's account, if the file does not reveal it." placeholder:"ID"`
	KMSKeyArn              []string `name:"kms-key-arn" help:"The key of a secret, parameter or file that is not looked up. Repeatable." placeholder:"ARN"`
	PullThroughCachePrefix []string `help:"The prefix of an ECR pull through cache rule. Repeatable." placeholder:"PREFIX"`

	credentials.Flags `embed:""`

	Timeout time.Duration `default:"2m" help:"How long to wait for AWS, given an ARN."`
}

// Run prints the policies even if the task could not start, and then fails.
func (c *taskAccessCommand) Run(ctx context.Context, s streams) error {
	options := taskaccess.Options{Region: c.Region, Account: c.Account, KMSKeys: c.KMSKeyArn, PullThroughPrefixes: c.PullThroughCachePrefix}
	if err := options.Check(); err != nil {
		return err
	}
	var access taskaccess.Access
	var err error
	if source := strings.TrimSpace(c.Source); strings.HasPrefix(source, "arn:") {
		access, err = c.fromAWS(ctx, source, options)
	} else {
		access, err = c.fromFile(s, options)
	}
	if err != nil {
		return err
	}

	report := newAccessReport(access)
	if c.JSON {
		err = report.writeJSON(s.out)
	} else {
		err = report.writeText(s.out)
	}
	if err := errors.Join(err, report.writeNotes(s.err)); err != nil {
		return err
	}
	if len(access.Problems) > 0 {
		return errors.New("the task cannot start as it is defined")
	}
	return nil
}

func (c *taskAccessCommand) fromAWS(ctx context.Context, source string, options taskaccess.Options) (taskaccess.Access, error) {
	home, err := arn.Parse(source)
	if err != nil || home.Service != "ecs" || !strings.HasPrefix(home.Resource, "task-definition/") {
		return taskaccess.Access{}, fmt.Errorf("%q is not a task definition's ARN", source)
	}
	if err := c.agreeWith(taskfile.Clue{Value: home.Region}, taskfile.Clue{Value: home.AccountID}); err != nil {
		return taskaccess.Access{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	flags := c.Flags
	flags.Region = home.Region
	cfg, err := flags.Load(ctx)
	if err != nil {
		return taskaccess.Access{}, err
	}
	return tasklookup.New(awscall.Configure(cfg)).Derive(ctx, source, options)
}

// fromFile goes by the file and the flags alone: AWS_REGION and the profile
// say where the user is, not where the task runs.
func (c *taskAccessCommand) fromFile(s streams, options taskaccess.Options) (taskaccess.Access, error) {
	name := c.Source
	if name == "-" {
		name = "standard input"
	}
	file, err := c.read(s.in)
	if err != nil {
		return taskaccess.Access{}, fmt.Errorf("%s: %w", name, err)
	}
	region, account := file.Home()
	unaided := taskaccess.Derive(file.Definition, options, nil)
	options.Region, options.Account = cmp.Or(c.Region, region.Value), cmp.Or(c.Account, account.Value)
	if err := errors.Join(c.agreeWith(region, account), options.Check()); err != nil {
		return taskaccess.Access{}, fmt.Errorf("%s: %w", name, err)
	}

	access := taskaccess.Derive(file.Definition, options, nil)
	var flags []string
	for _, setting := range []struct {
		name            string
		clue            taskfile.Clue
		needed, lacking bool
	}{{"account", account, unaided.NeedsAccount, access.NeedsAccount}, {"region", region, unaided.NeedsRegion, access.NeedsRegion}} {
		if setting.lacking {
			flags = append(flags, "--"+setting.name)
		} else if setting.needed && setting.clue.Assumed {
			access.Warnings = append(access.Warnings, fmt.Sprintf("assumed the %s %s, the only one in the file: pass --%[1]s if the task runs in another", setting.name, setting.clue.Value))
		}
	}
	if len(flags) > 0 {
		return access, fmt.Errorf("%s does not reveal where the task runs: pass %s", name, strings.Join(flags, " and "))
	}
	for _, p := range access.Policies {
		if p.Role == "" && !file.Bare {
			access.Warnings = append(access.Warnings, fmt.Sprintf("the definition has no %s role to put its policy on", p.Use))
		}
	}
	access.Warnings = slices.Concat(file.Warnings, access.Warnings)
	return access, nil
}

func (c *taskAccessCommand) read(stdin io.Reader) (taskfile.File, error) {
	if c.Source == "-" {
		return taskfile.Read(stdin)
	}
	opened, err := os.Open(strings.TrimPrefix(c.Source, "file://")) // as the AWS CLI takes it
	if errors.Is(err, os.ErrNotExist) {
		err = errors.New("no such file (a registered task definition goes by its whole ARN)")
	}
	if err != nil {
		return taskfile.File{}, err
	}
	defer func() { _ = opened.Close() }()
	return taskfile.Read(opened)
}

// agreeWith fails if a flag contradicts what the task definition states.
func (c *taskAccessCommand) agreeWith(region, account taskfile.Clue) error {
	check := func(flag, given string, stated taskfile.Clue) error {
		if given == "" || stated.Value == "" || stated.Assumed || given == stated.Value {
			return nil
		}
		return fmt.Errorf("%s is %s, but the task definition is in %q", flag, given, stated.Value)
	}
	return errors.Join(check("--region", c.Region, region), check("--account", c.Account, account))
}
