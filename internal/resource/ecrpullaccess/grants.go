package ecrpullaccess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

const (
	recordKind = "grant"
	// visibilityTime is how long ECR may take to accept a new principal, with a minute to spare.
	visibilityTime = 3 * time.Minute
)

// grant is one resource's statement, and its record in the state table.
type grant struct {
	state.Owner
	Repository    string `json:"repository"`
	RepositoryARN string `json:"repositoryArn"`
	RepositoryURI string `json:"repositoryUri"`
	// Created, in Unix milliseconds, tells the repository from a later one of the same name.
	Created    int64       `json:"repositoryCreated"`
	Sid        string      `json:"sid"`
	Principals []principal `json:"principals"`
}

func recordPrefix(repository string) string { return repository + "#" }

func (g grant) key() state.Key {
	return state.Key{Kind: recordKind, Name: recordPrefix(g.Repository) + g.Sid}
}

func (g grant) statement(arns []string) sharedpolicy.Statement {
	return sharedpolicy.Statement{
		Sid:       g.Sid,
		Effect:    "Allow",
		Principal: map[string][]string{"AWS": slices.Compact(slices.Sorted(slices.Values(arns)))},
		Action:    ecrpolicy.PullActions,
	}
}

// stage edits the grant's statement in doc, and reports whether that took a
// change. The statement keeps those of who that it already names, and gains
// those offered.
func (g grant) stage(doc *sharedpolicy.Document, who audience, offered []string) bool {
	named := doc.Principals(g.Sid)
	var arns []string
	for _, arn := range slices.Concat(who.arns, who.dormant) {
		gained := slices.Contains(offered, arn) && slices.Contains(who.arns, arn)
		if gained || slices.Contains(named, arn) {
			arns = append(arns, arn)
		}
	}
	if len(arns) == 0 {
		return doc.Remove(g.Sid)
	}
	return doc.Put(g.statement(arns))
}

// Grants edits repositories' policies, for the resource and for repair.
type Grants struct {
	ecr       ecrpolicy.API
	lightsail containerservice.API
	stacks    *stackrecord.Reader
	store     *state.Store
}

// NewGrants returns Grants that keeps its leases and records in store.
func NewGrants(cfg aws.Config, store *state.Store) *Grants {
	return &Grants{ecr: ecr.NewFromConfig(cfg), lightsail: lightsail.NewFromConfig(cfg), stacks: stackrecord.NewReader(cfg), store: store}
}

func (g *Grants) policy(of grant) sharedpolicy.Policy {
	return ecrpolicy.New(g.ecr, g.store, of.Repository, of.RepositoryARN)
}

// edit says how to bring one statement about.
type edit struct {
	grant grant
	// lenient grants as many principals as ECR accepts, not all or none.
	lenient bool
	// check runs under the lease, beside the read. Its error forbids any write.
	check func(context.Context) (audience, error)
	// then runs under the lease, once the statement stands.
	then func(context.Context, *sharedpolicy.Draft) error
}

// converge writes the statement, trying again while ECR refuses it: ECR says
// the same of a principal that it cannot see yet as of one that does not exist.
// The lease is free between tries. skipped is the last refusal of a lenient edit.
func (g *Grants) converge(ctx context.Context, e edit) (skipped, err error) {
	var (
		who     audience
		refusal error
	)
	patience := wait.For{What: fmt.Sprintf("ECR to accept the principals of %s on %q", e.grant.Sid, e.grant.Repository), Limit: visibilityTime}
	err = patience.Until(ctx, func(ctx context.Context) (_ bool, err error) {
		who, err = g.put(ctx, e, func(who audience) []string { return who.arns })
		if !errors.Is(err, ecrpolicy.ErrRefused) {
			return true, err
		}
		first := refusal == nil
		refusal = fmt.Errorf("%w (the principals are %s)", err, strings.Join(who.arns, ", "))
		if first && e.lenient {
			// Those that ECR does accept should not wait for the others.
			return false, g.putEach(ctx, e, who.arns)
		}
		return false, nil
	})
	switch {
	case !errors.Is(err, wait.ErrGaveUp):
		return nil, err
	case e.lenient:
		return refusal, g.putEach(ctx, e, who.arns)
	}
	return nil, fmt.Errorf("%w, so check that they exist: %w", err, refusal)
}

// putEach offers no principal, then each alone: ECR does not say which one it refuses.
func (g *Grants) putEach(ctx context.Context, e edit, arns []string) error {
	for _, candidate := range append([]string{""}, arns...) {
		_, err := g.put(ctx, e, func(audience) []string { return []string{candidate} })
		if err != nil && !errors.Is(err, ecrpolicy.ErrRefused) {
			return err
		}
	}
	return nil
}

// put makes one try, with the principals that offer picks.
func (g *Grants) put(ctx context.Context, e edit, offer func(audience) []string) (who audience, err error) {
	check := func(ctx context.Context) (err error) {
		who, err = e.check(ctx)
		return err
	}
	err = g.policy(e.grant).Edit(ctx, check, func(ctx context.Context, draft *sharedpolicy.Draft) error {
		e.grant.stage(draft.Document, who, offer(who))
		if err := save(ctx, draft, e.grant); err != nil {
			return err
		}
		return e.then(ctx, draft)
	})
	return who, err
}

// revoke removes a grant's record and statement, and reports whether it found the statement.
func (g *Grants) revoke(ctx context.Context, of grant, confirm func(context.Context) error) (found bool, err error) {
	// The record goes first: should the rest fail, repair must not keep the grant alive.
	forget := func(ctx context.Context, confirm func(context.Context) error) error {
		_, recorded, err := state.Get[grant](ctx, g.store, of.key())
		if err != nil || !recorded {
			return err
		}
		if err := confirm(ctx); err != nil {
			return err
		}
		return g.store.Delete(ctx, of.key())
	}

	var refusal error
	// Another statement's principal may be so new that ECR does not always see it.
	patience := wait.For{What: fmt.Sprintf("ECR to accept the policy of %q without %s", of.Repository, of.Sid), Limit: visibilityTime}
	err = patience.Until(ctx, func(ctx context.Context) (bool, error) {
		err := g.policy(of).Edit(ctx, confirm, func(ctx context.Context, draft *sharedpolicy.Draft) error {
			found = draft.Remove(of.Sid) || found
			if err := forget(ctx, func(context.Context) error { return draft.Confirmed() }); err != nil {
				return err
			}
			return save(ctx, draft, of)
		})
		if errors.Is(err, ecrpolicy.ErrRefused) {
			refusal = err
			return false, nil
		}
		return true, err
	})
	switch {
	case err == nil:
		return found, nil
	case errors.Is(err, ecrpolicy.ErrMissing):
		return false, forget(ctx, confirm)
	case errors.Is(err, wait.ErrGaveUp):
		return found, refusal
	}
	_ = forget(ctx, confirm) // in case the policy could not be read; err is the failure to report
	return found, err
}

// save writes a changed policy, less any deleted principals in statements of ours.
func save(ctx context.Context, draft *sharedpolicy.Draft, edited ...grant) error {
	if !draft.Changed() {
		return nil
	}
	draft.DropDeleted(sidPrefix)
	if err := draft.Save(ctx); err != nil {
		return err
	}
	for _, g := range edited {
		logctx.From(ctx).Info("wrote the policy", "repository", g.Repository, "sid", g.Sid, "principals", draft.Principals(g.Sid))
	}
	return nil
}
