// Package ecrpullaccess is Custom::ECRPullAccess. It owns one pull-only
// statement in a repository's policy, and leaves the rest as it finds it.
package ecrpullaccess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// Type is the resource's type in a template.
const Type = "Custom::ECRPullAccess"

const (
	idPrefix  = "ecr-pull-access:"
	sidPrefix = "StackhandPull"
)

// Settings configures the function.
type Settings struct {
	customresource.Settings
	Store *state.Store
	// RepositoryPrefix is the prefix that the function's role may write under.
	RepositoryPrefix string
	// TrustedAccounts is a comma-separated list of other accounts whose principals may be granted.
	TrustedAccounts string
}

// New returns the function's handler.
func New(cfg aws.Config, settings Settings) *customresource.Handler {
	cfg = awscall.Configure(cfg)
	return customresource.New(cfg, settings.Settings, resource{
		Grants:  NewGrants(cfg, settings.Store),
		prefix:  settings.RepositoryPrefix,
		trusted: strings.Fields(strings.ReplaceAll(settings.TrustedAccounts, ",", " ")),
	})
}

type properties struct {
	RepositoryName string
	PrincipalArns  []string
}

func (p properties) Validate() error {
	problems := []error{ecrname.Check(p.RepositoryName)}
	if len(p.PrincipalArns) == 0 {
		problems = append(problems, errors.New("PrincipalArns is required"))
	}
	for _, given := range p.PrincipalArns {
		problems = append(problems, checkPrincipal(strings.TrimSpace(given)))
	}
	return errors.Join(problems...)
}

type request = customresource.Request[properties]

type resource struct {
	*Grants
	prefix  string
	trusted []string
}

// Apply puts the statement in the policy, and records it for repair.
func (r resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	g := newGrant(req, req.Properties.RepositoryName)
	var (
		repository                     ecrpolicy.Repository
		recorded                       grant
		principals                     []principal
		undescribed, refused, unvetted error
	)
	err := parallel.Do(ctx,
		func(ctx context.Context) error {
			repository, undescribed = ecrpolicy.Describe(ctx, r.ecr, g.Repository, g.RepositoryARN)
			return nil
		},
		func(ctx context.Context) error {
			recorded, _, _ = state.Get[grant](ctx, r.store, g.key()) // one that cannot be read is written afresh
			return nil
		},
		func(ctx context.Context) error { principals, refused, unvetted = r.vet(ctx, req); return nil },
	)
	g.Principals = principals
	// A rollback needs the URI even of a repository that has vanished.
	g.Created, g.RepositoryURI = repository.Created, cmp.Or(repository.URI, recorded.RepositoryURI)
	err = cmp.Or(err, undescribed, unvetted)
	if err == nil && !req.RollingBack {
		err = errors.Join(refused, ecrname.CheckPrefix(g.Repository, r.prefix))
	}
	var skipped error
	if err == nil {
		skipped, err = r.grant(ctx, req, g, !reflect.DeepEqual(g, recorded))
	}
	if err != nil && req.RollingBack && (errors.Is(err, ecrpolicy.ErrMissing) || r.stands(ctx, req, g, recorded)) {
		skipped, err = err, nil
	}
	leftBehind := r.undoFailedMove(ctx, req)
	if err != nil {
		return customresource.Result{}, err
	}

	reason := fmt.Sprintf("statement %s allows pulling from %q", g.Sid, g.Repository)
	if warning := errors.Join(refused, skipped, leftBehind); warning != nil {
		reason = "warning: " + strings.ReplaceAll(warning.Error(), "\n", "; ")
	}
	return customresource.Result{
		PhysicalID: g.PhysicalID,
		Attributes: map[string]string{"RepositoryArn": g.RepositoryARN, "RepositoryUri": g.RepositoryURI, "Sid": g.Sid},
		Reason:     reason,
	}, nil
}

// grant writes the statement and then, if it is news, the record. In a
// rollback it leaves out the principals that have vanished, and returns why.
func (r resource) grant(ctx context.Context, req request, g grant, news bool) (skipped, err error) {
	who, err := r.awaitPullers(ctx, g.Principals)
	if err != nil {
		return nil, err
	}
	if who.absence != nil && !req.RollingBack {
		return nil, who.absence
	}
	if req.RollingBack {
		// A principal that may no longer be added is not taken away by a failed Update.
		who.dormant = append(who.dormant, slices.DeleteFunc(givenPrincipals(req), func(arn string) bool {
			return slices.ContainsFunc(g.Principals, func(p principal) bool { return p.ARN == arn })
		})...)
	}
	skipped, err = r.converge(ctx, edit{
		grant:   g,
		lenient: req.RollingBack,
		check:   func(ctx context.Context) (audience, error) { return who, req.Confirm(ctx) },
		then: func(ctx context.Context, draft *sharedpolicy.Draft) error {
			if !news {
				return nil
			}
			if err := draft.Confirmed(); err != nil {
				return err
			}
			return r.record(ctx, g)
		},
	})
	return errors.Join(who.absence, skipped), err
}

// record shares the lease with the statement's write, so that repair never
// sees a new statement with an old record.
func (r resource) record(ctx context.Context, g grant) error {
	writes := []func(context.Context) error{func(ctx context.Context) error { return r.store.Put(ctx, g.key(), g) }}
	for _, p := range g.Principals {
		if p.Service != "" {
			writes = append(writes, func(ctx context.Context) error {
				return containerservice.RememberPuller(ctx, r.store, p.ARN, p.Service)
			})
		}
	}
	return parallel.Do(ctx, writes...)
}

// stands reports whether the policy or, if that cannot be read, the record
// already says what the properties ask. Then whatever stopped an Update from
// writing need not stop its rollback too.
func (r resource) stands(ctx context.Context, req request, g, recorded grant) bool {
	doc, err := r.policy(g).Peek(ctx)
	if err != nil {
		return ctx.Err() == nil && slices.EqualFunc(recorded.Principals, givenPrincipals(req), func(p principal, arn string) bool { return p.ARN == arn })
	}
	return !doc.Put(g.statement(givenPrincipals(req)))
}

// undoFailedMove takes the grant off the repository that a failed or cancelled
// Update was moving it to, since no Delete will. Its error is only a warning.
func (r resource) undoFailedMove(ctx context.Context, req request) error {
	failed, ok := req.FailedUpdate(ctx)
	name := failed.RepositoryName
	if !ok || name == req.Properties.RepositoryName || ecrname.Check(name) != nil {
		return nil
	}
	g := newGrant(req, name)
	if _, err := r.revoke(ctx, g, req.Confirm); err != nil {
		return fmt.Errorf("statement %s may be left on %q: %w", g.Sid, name, err)
	}
	return nil
}

// Delete removes the record and the statement.
func (r resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	name, issued := strings.CutPrefix(req.PhysicalID, idPrefix)
	if !issued {
		name = req.Properties.RepositoryName
	}
	if ecrname.Check(name) != nil {
		return customresource.Result{Reason: "nothing was created"}, nil
	}
	g := newGrant(req, name)
	found, err := r.revoke(ctx, g, req.Confirm)
	switch {
	case err == nil && found:
		return customresource.Result{Reason: fmt.Sprintf("removed statement %s from %q", g.Sid, name)}, nil
	case err == nil:
		return customresource.Result{Reason: fmt.Sprintf("%q has no statement %s", name, g.Sid)}, nil
	case !issued && !found && ctx.Err() == nil:
		// What stopped Create must not stop its rollback.
		return customresource.Result{Reason: "warning: could not look for a statement to remove: " + err.Error()}, nil
	}
	return customresource.Result{}, err
}

func newGrant(req request, repository string) grant {
	return grant{
		Owner:         state.Owner{StackID: req.Stack.ARN, LogicalID: req.LogicalID, PhysicalID: idPrefix + repository},
		Repository:    repository,
		RepositoryARN: req.Stack.RepositoryARN(repository),
		Sid:           sharedpolicy.Sid(sidPrefix, req.Stack.ARN, req.LogicalID),
	}
}
