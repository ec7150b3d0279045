// Package story takes small stacks through renames, rollbacks and deletions,
// and checks what happens. It uses only AWS's public APIs, so the demo tells it
// in the sandbox and the self-test in a real account.
package story

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"stackhand/internal/base/awscall"
	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/lightsail/containerservice"
)

// Options says how to tell the story.
type Options struct {
	// Provider starts the names of the provider's exports.
	Provider string
	// Name starts the name of everything that is created. By default it is random.
	Name string
	// Lightsail adds the chapter that costs money.
	Lightsail bool
	// SideBySide runs the chapters at once. Each is printed when those before it have ended.
	SideBySide bool
}

// Story is one telling, in one account.
type Story struct {
	Options
	Account, Region, Caller string
	// Version is the provider's.
	Version string
	// Poll is the pause between two looks at something that is under way.
	Poll time.Duration

	repositoryPrefix, servicePrefix string

	cloudFormation *cloudformation.Client
	ecr            *ecr.Client
	lightsail      *lightsail.Client
}

// Open finds the account and its provider. It changes nothing.
func Open(ctx context.Context, cfg aws.Config, options Options) (*Story, error) {
	cfg = awscall.Configure(cfg)
	options.Name = cmp.Or(options.Name, "selftest-"+strings.ToLower(rand.Text()[:8]))
	s := &Story{
		Options: options, Region: cfg.Region, Poll: time.Second,
		cloudFormation: cloudformation.NewFromConfig(cfg), ecr: ecr.NewFromConfig(cfg), lightsail: lightsail.NewFromConfig(cfg),
	}
	identity, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, awscall.Explain(err, "the caller")
	}
	s.Account, s.Caller = aws.ToString(identity.Account), aws.ToString(identity.Arn)
	if err := s.readProvider(ctx); err != nil {
		return nil, err
	}
	if err := ecrname.Check(s.repositoryName(longestRepository)); err != nil {
		return nil, fmt.Errorf("the provider's RepositoryPrefix leaves no usable name: %w", err)
	}
	if err := containerservice.CheckName(s.serviceName()); err != nil && s.Lightsail {
		return nil, fmt.Errorf("the provider's ServicePrefix leaves no usable name: %w", err)
	}
	return s, nil
}

func (s *Story) repositoryName(short string) string { return s.repositoryPrefix + s.Name + "-" + short }

func (s *Story) serviceName() string { return s.servicePrefix + s.Name }

// Announce says what Tell will create, and where.
func (s *Story) Announce(out io.Writer) {
	cost := "The images are a few kilobytes in all, so this costs next to nothing."
	if s.Lightsail {
		cost = fmt.Sprintf("It also runs the Lightsail container service %s, which AWS bills for while it exists.", s.serviceName())
	}
	say(out, `This tests the provider %q, version %s, in account %s, region %s,
as %s.

It creates stacks named %s-*, and in them ECR repositories named %s*, with tiny images.
%s
It changes nothing else, and deletes all of these at the end, also after a failure or Ctrl-C.
`, s.Provider, cmp.Or(s.Version, "unknown"), s.Account, s.Region, s.Caller, s.Name, s.repositoryName(""), cost)
}

// Tell runs every chapter, and prints it to out. Each chapter deletes what it
// created, even if ctx has ended.
func (s *Story) Tell(ctx context.Context, out io.Writer) Report {
	plots := []plot{renames, removals, retriedDeletion, repair}
	if s.Lightsail {
		plots = append(plots, privateImage)
	}
	return s.tell(ctx, out, plots...)
}

func (s *Story) tell(ctx context.Context, out io.Writer, plots ...plot) Report {
	var (
		chapters = make([]*chapter, len(plots))
		held     = make([]bytes.Buffer, len(plots))
		running  = make([]sync.WaitGroup, len(plots))
	)
	for i := range plots {
		c := &chapter{Story: s, number: i + 1, out: out}
		if chapters[i] = c; s.SideBySide && i > 0 {
			c.out = &held[i]
			running[i].Go(func() { c.run(ctx, plots[i]) })
		}
	}
	for i, c := range chapters {
		if c.out == &held[i] {
			running[i].Wait()
			_, _ = held[i].WriteTo(out) // a closed pipe only ends the telling
		} else {
			c.run(ctx, plots[i])
		}
	}
	return s.report(chapters, ctx.Err() != nil)
}

func say(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...) // a closed pipe only ends the telling
}
