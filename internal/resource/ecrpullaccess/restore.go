package ecrpullaccess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// atOnce bounds the stacks, repositories or grants that are worked on together.
const atOnce = 16

var errRevoked = errors.New("the grant no longer counts")

// RestoreRepository puts back the statements that are recorded for a repository.
func (g *Grants) RestoreRepository(ctx context.Context, name string) error {
	records, err := state.List[grant](ctx, g.store, recordKind, recordPrefix(name))
	if err != nil {
		return err
	}
	return g.restore(ctx, slices.Collect(maps.Values(records)))
}

// RestoreService points every grant to a service's puller role at its current ARN.
func (g *Grants) RestoreService(ctx context.Context, name string) error {
	records, err := state.List[grant](ctx, g.store, recordKind, "")
	maps.DeleteFunc(records, func(_ string, record grant) bool {
		return !slices.ContainsFunc(record.Principals, func(p principal) bool { return p.Service == name })
	})
	if err != nil || len(records) == 0 {
		return err
	}
	patience := wait.For{What: fmt.Sprintf("the puller role of %q to get its ARN", name)}
	err = containerservice.Watch(ctx, g.lightsail, name, patience, func(_ context.Context, s containerservice.Service) (bool, error) {
		return s.PullerARN != "" || s.Settled(), nil
	})
	if err != nil && !errors.Is(err, containerservice.ErrMissing) {
		return err
	}
	return g.restore(ctx, slices.Collect(maps.Values(records)))
}

// restore reads the stacks before it takes a lease, since CloudFormation may
// throttle for longer than one lasts. That only weeds out records whose Delete
// never ran: what stops a race with a Delete is reread.
func (g *Grants) restore(ctx context.Context, records []grant) error {
	var (
		mu    sync.Mutex
		owned []grant
	)
	unchecked := parallel.Each(ctx, atOnce, groupBy(records, func(r grant) string { return r.StackID }), func(ctx context.Context, ofStack []grant) error {
		kept, err := g.stillOwned(ctx, ofStack)
		mu.Lock()
		defer mu.Unlock()
		owned = append(owned, kept...)
		return err
	})
	return errors.Join(unchecked, parallel.Each(ctx, atOnce, groupBy(owned, func(r grant) string { return r.Repository }), g.restoreTogether))
}

// stillOwned returns those of one stack's records whose resource still exists.
func (g *Grants) stillOwned(ctx context.Context, records []grant) (kept []grant, failures error) {
	owners := make([]state.Owner, len(records))
	for i, record := range records {
		owners[i] = record.Owner
	}
	living, err := state.Living(ctx, g.stacks, records[0].StackID, owners)
	why := cmp.Or(err, fmt.Errorf("%w: its resource has left the stack", errRevoked))
	for _, record := range records {
		if slices.Contains(living, record.Owner) {
			kept = append(kept, record)
		} else {
			failures = errors.Join(failures, record.unrestored(ctx, why))
		}
	}
	return kept, failures
}

// restoreTogether restores one repository's grants under one lease, with one write.
func (g *Grants) restoreTogether(ctx context.Context, records []grant) error {
	var (
		now     standing
		edited  []grant
		leftOut error
	)
	check := func(ctx context.Context) (err error) {
		now, err = g.reread(ctx, records[0])
		return err
	}
	err := g.policy(records[0]).Edit(ctx, check, func(ctx context.Context, draft *sharedpolicy.Draft) error {
		if err := draft.Confirmed(); err != nil {
			return err
		}
		edited, leftOut = nil, nil
		services := g.services(ctx)
		for _, record := range records {
			who, err := now.audienceOf(record, services)
			if err != nil {
				leftOut = errors.Join(leftOut, record.unrestored(ctx, err))
			} else if record.stage(draft.Document, who, who.arns) {
				edited = append(edited, record)
			}
		}
		return save(ctx, draft, edited...)
	})
	switch {
	case errors.Is(err, ecrpolicy.ErrRefused), errors.Is(err, sharedpolicy.ErrFull):
		err = parallel.Each(ctx, atOnce, edited, g.restoreAlone)
	case errors.Is(err, ecrpolicy.ErrMissing):
		logctx.From(ctx).Info("not restoring", "why", err.Error())
		return nil
	case err != nil:
		err = fmt.Errorf("restoring the grants on %q: %w", records[0].Repository, err)
	}
	return errors.Join(leftOut, err)
}

// restoreAlone restores as much of one grant as ECR accepts.
func (g *Grants) restoreAlone(ctx context.Context, record grant) error {
	skipped, err := g.converge(ctx, edit{
		grant:   record,
		lenient: true,
		check: func(ctx context.Context) (audience, error) {
			now, err := g.reread(ctx, record)
			if err != nil {
				return audience{}, err
			}
			return now.audienceOf(record, g.services(ctx))
		},
		then: func(_ context.Context, draft *sharedpolicy.Draft) error { return draft.Confirmed() },
	})
	return record.unrestored(ctx, errors.Join(skipped, err))
}

// standing is what a repository's grants rest on, as read under its lease.
type standing struct {
	records    map[string]grant
	repository ecrpolicy.Repository
}

// reread runs under the lease, which Update and Delete need too: so a record
// that it finds cannot change or go until this edit is over.
func (g *Grants) reread(ctx context.Context, of grant) (now standing, err error) {
	err = parallel.Do(ctx,
		func(ctx context.Context) (err error) {
			now.records, err = state.List[grant](ctx, g.store, recordKind, recordPrefix(of.Repository))
			return err
		},
		func(ctx context.Context) (err error) {
			now.repository, err = ecrpolicy.Describe(ctx, g.ecr, of.Repository, of.RepositoryARN)
			return err
		},
	)
	return now, err
}

// audienceOf goes by the latest record, since an Update may have come between.
func (s standing) audienceOf(record grant, services serviceLister) (audience, error) {
	latest, found := s.records[record.key().Name]
	switch {
	case !found:
		return audience{}, fmt.Errorf("%w: it has been deleted", errRevoked)
	case latest.Created != s.repository.Created:
		return audience{}, fmt.Errorf("%w: it was for an earlier repository of this name", errRevoked)
	}
	return resolve(latest.Principals, services)
}

// unrestored names the grant in err. One that no longer counts is no failure.
func (g grant) unrestored(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errRevoked), errors.Is(err, ecrpolicy.ErrMissing):
		logctx.From(ctx).Info("not restoring", "repository", g.Repository, "sid", g.Sid, "why", err.Error())
		return nil
	}
	return fmt.Errorf("restoring %s of %s: %w", g.LogicalID, g.StackID, err)
}

// groupBy returns the records that share each key.
func groupBy(records []grant, key func(grant) string) [][]grant {
	groups := map[string][]grant{}
	for _, record := range records {
		groups[key(record)] = append(groups[key(record)], record)
	}
	return slices.Collect(maps.Values(groups))
}
