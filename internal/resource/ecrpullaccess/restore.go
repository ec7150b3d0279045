package ecrpullaccess

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"stackhand/internal/containerservice"
	"stackhand/internal/ecrpolicy"
	"stackhand/internal/logctx"
	"stackhand/internal/parallel"
	"stackhand/internal/sharedpolicy"
	"stackhand/internal/state"
	"stackhand/internal/wait"
)

// restoresAtOnce lets the others past a grant that waits for its principal.
const restoresAtOnce = 8

var (
	errRevoked    = errors.New("the grant no longer counts")
	errSuperseded = errors.New("the grant has been updated")
)

// RestoreRepository puts back the statements that are recorded for a repository.
func (g *Grants) RestoreRepository(ctx context.Context, name string) error {
	records, err := state.List[grant](ctx, g.store, recordKind, recordPrefix(name))
	if err != nil {
		return err
	}
	return g.restoreAll(ctx, records)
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
	return g.restoreAll(ctx, records)
}

// restoreAll does not let one grant's failure stop the others.
func (g *Grants) restoreAll(ctx context.Context, records map[string]grant) error {
	failures := make([]error, len(records))
	group := parallel.NewGroup(ctx, restoresAtOnce)
	for i, name := range slices.Sorted(maps.Keys(records)) {
		group.Go(func(ctx context.Context) error {
			if err := g.restore(ctx, records[name]); err != nil {
				failures[i] = fmt.Errorf("restoring %s of %s: %w", records[name].LogicalID, records[name].StackID, err)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(failures...))
}

func (g *Grants) restore(ctx context.Context, record grant) error {
	skipped, err := g.converge(ctx, edit{
		grant:   record,
		lenient: true,
		check:   func(ctx context.Context) (audience, error) { return g.stillCounts(ctx, record) },
		then:    func(_ context.Context, draft *sharedpolicy.Draft) error { return draft.Confirmed() },
	})
	switch {
	case errors.Is(err, errSuperseded):
		// The Update may have written before the wipe, so its statement needs restoring too.
		latest, found, err := state.Get[grant](ctx, g.store, record.key())
		if !found {
			return err
		}
		return g.restore(ctx, latest)
	case errors.Is(err, errRevoked), errors.Is(err, ecrpolicy.ErrMissing):
		logctx.From(ctx).Info("not restoring", "repository", record.Repository, "sid", record.Sid, "why", err.Error())
		return nil
	}
	return errors.Join(skipped, err)
}

// stillCounts runs under the lease, which a Delete needs too: so a grant that
// it finds recorded cannot be deleted until this edit is over.
func (g *Grants) stillCounts(ctx context.Context, record grant) (who audience, err error) {
	err = parallel.Do(ctx,
		func(ctx context.Context) error {
			latest, _, err := state.Get[grant](ctx, g.store, record.key())
			if err == nil && !reflect.DeepEqual(latest, record) {
				return errSuperseded
			}
			return err
		},
		func(ctx context.Context) error {
			exists, err := record.Exists(ctx, g.stacks)
			if err == nil && !exists {
				return fmt.Errorf("%w: its resource has left the stack", errRevoked)
			}
			return err
		},
		func(ctx context.Context) error {
			repository, err := ecrpolicy.Describe(ctx, g.ecr, record.Repository, record.RepositoryARN)
			if err == nil && repository.Created != record.Created {
				return fmt.Errorf("%w: it was for an earlier repository of this name", errRevoked)
			}
			return err
		},
		func(ctx context.Context) (err error) {
			who, err = g.resolve(ctx, record.Principals)
			return err
		},
	)
	return who, err
}
