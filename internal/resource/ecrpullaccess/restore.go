package ecrpullaccess

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

var errRevoked = errors.New("the grant no longer counts")

// RestoreRepository puts back the statements that are claimed on a repository.
func (g *Grants) RestoreRepository(ctx context.Context, name string) error {
	claims, err := g.claims.List(ctx, name+"#")
	return errors.Join(err, g.restore(ctx, slices.Collect(maps.Values(claims))))
}

// RestoreService points every grant to a service's puller role at its current ARN.
func (g *Grants) RestoreService(ctx context.Context, name string) error {
	claims, unread := g.grantsTo(ctx, name)
	if len(claims) == 0 {
		return unread
	}
	patience := wait.For{What: fmt.Sprintf("the puller role of %q to get its ARN", name)}
	err := containerservice.Watch(ctx, g.lightsail, name, patience, func(_ context.Context, s containerservice.Service) (bool, error) {
		return s.PullerARN != "" || s.Settled(), nil
	})
	if err != nil && !errors.Is(err, awscall.ErrMissing) {
		return err
	}
	return errors.Join(unread, g.restore(ctx, claims))
}

// restore reads the stacks before it takes a lease, since CloudFormation may
// throttle for longer than one lasts. That weeds out claims whose Delete never
// ran. A Delete that runs meanwhile removes its claim, which reread then sees.
func (g *Grants) restore(ctx context.Context, claims []Grant) error {
	living, gone, unchecked := state.Living(ctx, g.stacks, claims, func(grant Grant, err error) error { return grant.restoreError(ctx, err) })
	for _, grant := range gone {
		_ = grant.restoreError(ctx, fmt.Errorf("%w: its resource has left the stack", errRevoked))
	}
	byRepository := state.GroupBy(living, func(grant Grant) string { return grant.Repository })
	return errors.Join(unchecked, parallel.Each(ctx, atOnce, byRepository, g.restoreTogether))
}

// restoreTogether restores one repository's grants under one lease, with one write.
func (g *Grants) restoreTogether(ctx context.Context, grants []Grant) error {
	var (
		audiences = map[string]audience{}
		edited    []Grant
		leftOut   error
	)
	check := func(ctx context.Context) error {
		now, err := g.reread(ctx, grants[0])
		if err != nil {
			return err
		}
		clear(audiences)
		leftOut = nil
		for _, grant := range grants {
			if who, err := now.audienceOf(grant); err != nil {
				leftOut = errors.Join(leftOut, grant.restoreError(ctx, err))
			} else {
				audiences[grant.Sid] = who
			}
		}
		return nil
	}
	err := g.policy(grants[0]).Edit(ctx, check, func(ctx context.Context, draft *sharedpolicy.Draft) error {
		if err := draft.Lease.Confirmed(); err != nil {
			return err
		}
		edited = slices.DeleteFunc(slices.Clone(grants), func(grant Grant) bool {
			who, counts := audiences[grant.Sid]
			return !counts || !grant.putIn(draft.Document, who, anyone)
		})
		return save(ctx, draft)
	})
	switch {
	case refusedOrFull(err):
		err = parallel.Each(ctx, atOnce, edited, g.restoreAlone)
	case errors.Is(err, awscall.ErrMissing):
		logctx.From(ctx).Info("not restoring", "why", err.Error())
		return nil
	case err != nil:
		err = fmt.Errorf("restoring the grants on %q: %w", grants[0].Repository, err)
	}
	return errors.Join(leftOut, err)
}

// restoreAlone restores as much of one grant as ECR accepts.
func (g *Grants) restoreAlone(ctx context.Context, grant Grant) error {
	return grant.restoreError(ctx, g.converge(ctx, change{
		grant:   grant,
		partial: true,
		audience: func(ctx context.Context) (audience, error) {
			now, err := g.reread(ctx, grant)
			if err != nil {
				return audience{}, err
			}
			return now.audienceOf(grant)
		},
		afterwards: func(_ context.Context, lease *state.Lease) error { return lease.Confirmed() },
	}))
}

// snapshot is a repository and its claims, as read under its lease.
type snapshot struct {
	claims     map[string]Grant
	repository ecrpolicy.Repository
	services   serviceLister
}

// reread runs under the lease, which Update and Delete need too: so a claim
// that it finds cannot change or go until this edit is over.
func (g *Grants) reread(ctx context.Context, of Grant) (snapshot, error) {
	now := snapshot{services: g.services(ctx)}
	err := parallel.Do(ctx,
		func(ctx context.Context) (err error) {
			if now.claims, err = g.claims.List(ctx, of.Repository+"#"); errors.Is(err, state.ErrDamaged) {
				return nil // the first read has reported it
			}
			return err
		},
		func(ctx context.Context) (err error) {
			now.repository, err = ecrpolicy.Describe(ctx, g.ecr, of.Repository, of.RepositoryARN)
			return err
		},
	)
	return now, err
}

// audienceOf goes by the latest claim, since an Update may have come between.
func (s snapshot) audienceOf(grant Grant) (audience, error) {
	latest, found := s.claims[grant.name()]
	switch {
	case !found:
		return audience{}, fmt.Errorf("%w: it has been deleted", errRevoked)
	case latest.Created != s.repository.Created:
		return audience{}, fmt.Errorf("%w: it was for an earlier repository of this name", errRevoked)
	}
	return resolve(latest.Principals, s.services)
}

// restoreError names the grant in err. One that no longer counts is no failure.
func (g Grant) restoreError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errRevoked), errors.Is(err, awscall.ErrMissing):
		logctx.From(ctx).Info("not restoring", "repository", g.Repository, "sid", g.Sid, "why", err.Error())
		return nil
	}
	return fmt.Errorf("restoring %s of %s: %w", g.LogicalID, g.StackID, err)
}
