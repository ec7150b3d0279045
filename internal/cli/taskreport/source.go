// Package taskreport is `stackhand task-access`: it finds a task definition,
// derives what its roles need, and prints that.
package taskreport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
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

// Request is the command's argument and flags.
type Request struct {
	// Source is a file, - for Stdin, or a registered definition's family, family:revision or ARN.
	Source string
	Stdin  io.Reader
	taskaccess.Options
	// Set holds NAME=VALUE for each of a file's placeholders.
	Set []string

	// Credentials and Timeout are for a registered definition.
	Credentials credentials.Flags
	Timeout     time.Duration
}

var family = regexp.MustCompile(`^\w[\w-]*(:\d+)?$`)

// Derive returns the report on the definition that the request names. A file
// comes before a family of the same name.
func Derive(ctx context.Context, r Request) (Report, error) {
	if err := r.Check(); err != nil {
		return Report{}, err
	}
	name := strings.TrimSpace(r.Source)
	if name == "-" {
		return r.fromFile("standard input", r.Stdin)
	}
	if strings.HasPrefix(name, "arn:") {
		return r.fromARN(ctx, name)
	}
	path := strings.TrimPrefix(r.Source, "file://") // as the AWS CLI takes it
	if info, err := os.Stat(path); (err != nil || info.IsDir()) && family.MatchString(name) {
		report, err := r.fromAWS(ctx, name)
		if err != nil {
			err = fmt.Errorf("there is no file %q, so it was taken for a task definition's family: %w", name, err)
		}
		return report, err
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s: no such file", r.Source)
	}
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = file.Close() }()
	return r.fromFile(r.Source, file)
}

func (r Request) fromARN(ctx context.Context, name string) (Report, error) {
	home, err := arn.Parse(name)
	if err != nil || home.Service != "ecs" || !strings.HasPrefix(home.Resource, "task-definition/") {
		return Report{}, fmt.Errorf("%q is not a task definition's ARN", name)
	}
	if err := r.agreeWith(taskfile.Clue{Value: home.Region}, taskfile.Clue{Value: home.AccountID}); err != nil {
		return Report{}, err
	}
	r.Region = home.Region
	return r.fromAWS(ctx, name)
}

func (r Request) fromAWS(ctx context.Context, name string) (Report, error) {
	if len(r.Set) > 0 {
		return Report{}, errors.New("--set is for a file: a registered definition has no placeholders")
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.Credentials.Region = r.Region
	cfg, err := r.Credentials.Load(ctx)
	if err != nil {
		return Report{}, err
	}
	lookup := tasklookup.New(awscall.Configure(cfg))
	def, err := lookup.Definition(ctx, name)
	if err != nil {
		return Report{}, fmt.Errorf("in %s: %w", cfg.Region, err)
	}
	if err := r.agreeWith(taskfile.File{Definition: def}.Home()); err != nil {
		return Report{}, err
	}
	access, err := lookup.Access(ctx, def, r.Options)
	access.Warnings = append(access.Warnings, missingRoles(access)...)
	report := newReport(access)
	report.TaskDefinitionArn = def.TaskDefinitionArn
	return report, err
}

// fromFile goes by the file and the flags alone: AWS_REGION and the profile
// say where the user is, not where the task runs.
func (r Request) fromFile(name string, in io.Reader) (Report, error) {
	values := taskfile.Values{Account: r.Account, Region: r.Region, Set: map[string]string{}}
	for i, pair := range r.Set {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return Report{}, fmt.Errorf("--set takes NAME=VALUE, and number %d has no name before an =", i+1)
		}
		values.Set[key] = value
	}
	file, err := taskfile.Read(in, values)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", name, err)
	}
	access, err := r.offline(file)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", name, err)
	}
	if !file.Bare {
		access.Warnings = append(access.Warnings, missingRoles(access)...)
	}
	access.Warnings = slices.Concat(file.Warnings, access.Warnings)
	access.Problems = append(access.Problems, file.Problems...)
	for _, u := range access.Unresolved {
		access.Problems = append(access.Problems, file.Explain(u.Cause+": "+u.Field, u.Placeholder))
	}
	report := newReport(access)
	report.incomplete = len(file.Problems)+len(access.Unresolved) > 0
	return report, nil
}

// offline derives a file's access, once it knows where the task runs.
func (r Request) offline(file taskfile.File) (taskaccess.Access, error) {
	region, account := file.Home()
	if err := r.agreeWith(region, account); err != nil {
		return taskaccess.Access{}, err
	}
	r.Placeholders = taskfile.Placeholders
	unaided := taskaccess.Derive(file.Definition, r.Options, nil)
	access := unaided
	if r.Region == "" && region.Value != "" || r.Account == "" && account.Value != "" {
		r.Region, r.Account = cmp.Or(r.Region, region.Value), cmp.Or(r.Account, account.Value)
		access = taskaccess.Derive(file.Definition, r.Options, nil)
	}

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
		return access, fmt.Errorf("it does not reveal where the task runs: pass %s", strings.Join(flags, " and "))
	}
	return access, nil
}

func missingRoles(access taskaccess.Access) (warnings []string) {
	for _, p := range access.Policies {
		if p.Role == "" {
			warnings = append(warnings, fmt.Sprintf("the definition has no %s role to put its policy on", p.Use))
		}
	}
	return warnings
}

// agreeWith fails if a flag contradicts what the task definition states.
func (r Request) agreeWith(region, account taskfile.Clue) error {
	check := func(flag, given string, stated taskfile.Clue) error {
		if given == "" || stated.Value == "" || stated.Assumed || given == stated.Value {
			return nil
		}
		return fmt.Errorf("%s is %s, but the task definition is in %q", flag, given, stated.Value)
	}
	return errors.Join(check("--region", r.Region, region), check("--account", r.Account, account))
}
