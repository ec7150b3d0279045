package ecrpullaccess

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// Grant is one resource's claim to its statement, from which repair restores it.
type Grant struct {
	state.Owner
	Repository    string `json:"repository"`
	RepositoryARN string `json:"repositoryArn"`
	RepositoryURI string `json:"repositoryUri"`
	// Created, in Unix milliseconds, tells the repository from a later one of the same name.
	Created    int64       `json:"repositoryCreated"`
	Sid        string      `json:"sid"`
	Principals []Principal `json:"principals"`
}

// Claims holds every Grant, as REPOSITORY#SID.
func Claims(store *state.Store) state.Items[Grant] {
	return state.Items[Grant]{Store: store, Kind: "grant"}
}

func (g Grant) name() string { return g.Repository + "#" + g.Sid }

// indexComplete is the entry of Grants.byService that says that the grants of 0.1.0 have been added to it.
const indexComplete = "#complete"

func (g Grant) indexEntries() (names []string) {
	for _, p := range g.Principals {
		if p.Service != "" {
			names = append(names, p.Service+"#"+g.name())
		}
	}
	return names
}

// claim shares the lease with the statement's write, so that repair never sees
// a new statement with an old claim.
func (g *Grants) claim(ctx context.Context, lease *state.Lease, grant Grant) error {
	var index []func(context.Context) error
	for _, p := range grant.Principals {
		if p.Service == "" {
			continue
		}
		index = append(index,
			func(ctx context.Context) error {
				return g.byService.Claim(ctx, lease, p.Service+"#"+grant.name(), struct{}{})
			},
			func(ctx context.Context) error {
				return containerservice.Pullers(g.store).Claim(ctx, lease, p.ARN, containerservice.Puller{Service: p.Service})
			})
	}
	if err := parallel.Do(ctx, index...); err != nil {
		return err
	}
	before, err := g.claims.Swap(ctx, lease, grant.name(), grant)
	if err != nil {
		return err
	}
	return g.unindex(ctx, lease, before, grant.indexEntries())
}

// forget removes a grant's claim, and reports whether it had one.
func (g *Grants) forget(ctx context.Context, lease *state.Lease, of Grant) (bool, error) {
	claimed, found, err := g.claims.Forget(ctx, lease, of.name())
	if err != nil {
		return found, err
	}
	return found, g.unindex(ctx, lease, claimed, nil)
}

func (g *Grants) unindex(ctx context.Context, lease *state.Lease, of Grant, kept []string) error {
	names := slices.DeleteFunc(of.indexEntries(), func(name string) bool { return slices.Contains(kept, name) })
	return parallel.Each(ctx, atOnce, names, func(ctx context.Context, name string) error {
		_, _, err := g.byService.Forget(ctx, lease, name)
		return err
	})
}

// grantsTo returns the claimed grants to a service's puller role.
func (g *Grants) grantsTo(ctx context.Context, service string) ([]Grant, error) {
	if err := g.indexOldGrants(ctx); err != nil {
		return nil, err
	}
	entries, err := g.byService.List(ctx, service+"#")
	names := slices.Collect(maps.Keys(entries))
	grants := make([]Grant, len(names))
	err = errors.Join(err, parallel.Each(ctx, atOnce, names, func(ctx context.Context, name string) (err error) {
		grants[slices.Index(names, name)], _, err = g.claims.Get(ctx, strings.TrimPrefix(name, service+"#"))
		return err
	}))
	return slices.DeleteFunc(grants, func(grant Grant) bool { return !slices.Contains(grant.indexEntries(), service+"#"+grant.name()) }), err
}

// indexOldGrants reads every grant, once in the table's life.
func (g *Grants) indexOldGrants(ctx context.Context) error {
	if _, done, err := g.byService.Get(ctx, indexComplete); done || err != nil {
		return err
	}
	grants, err := g.claims.List(ctx, "")
	if errors.Is(err, state.ErrDamaged) {
		logctx.From(ctx).Warn("some grants cannot be repaired until their resources are updated", "error", err.Error())
	} else if err != nil {
		return err
	}
	var names []string
	for _, grant := range grants {
		names = append(names, grant.indexEntries()...)
	}
	put := func(ctx context.Context, name string) error { return g.byService.Put(ctx, name, struct{}{}) }
	if err := parallel.Each(ctx, atOnce, names, put); err != nil {
		return err
	}
	return put(ctx, indexComplete)
}
