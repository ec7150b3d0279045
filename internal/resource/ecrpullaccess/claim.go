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

// pointers holds SERVICE#REPOSITORY#SID for each grant to a service's puller
// role, so that repairing one service reads no other's grants.
func pointers(store *state.Store) state.Items[struct{}] {
	return state.Items[struct{}]{Store: store, Kind: "service-grant"}
}

// allPointed is the pointer that says that the grants of 0.1.0, which wrote none, have theirs.
const allPointed = "#complete"

func (g Grant) pointerNames() (names []string) {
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
	var (
		before Grant
		first  = []func(context.Context) error{}
	)
	for _, p := range grant.Principals {
		if p.Service != "" {
			first = append(first,
				func(ctx context.Context) error {
					return g.pointers.Claim(ctx, lease, p.Service+"#"+grant.name(), struct{}{})
				},
				func(ctx context.Context) error {
					return containerservice.Pullers(g.store).Claim(ctx, lease, p.ARN, containerservice.Puller{Service: p.Service})
				})
		}
	}
	err := parallel.Do(ctx, first...)
	if err == nil {
		before, err = g.claims.Swap(ctx, lease, grant.name(), grant)
	}
	if err != nil {
		return err
	}
	return g.dropPointers(ctx, lease, before, grant.pointerNames())
}

// forget removes a grant's claim, and reports whether it had one.
func (g *Grants) forget(ctx context.Context, lease *state.Lease, of Grant) (bool, error) {
	claimed, found, err := g.claims.Forget(ctx, lease, of.name())
	if err != nil {
		return found, err
	}
	return found, g.dropPointers(ctx, lease, claimed, nil)
}

func (g *Grants) dropPointers(ctx context.Context, lease *state.Lease, of Grant, kept []string) error {
	names := slices.DeleteFunc(of.pointerNames(), func(name string) bool { return slices.Contains(kept, name) })
	return parallel.Each(ctx, atOnce, names, func(ctx context.Context, name string) error {
		_, _, err := g.pointers.Forget(ctx, lease, name)
		return err
	})
}

// grantsTo returns the claimed grants to a service's puller role.
func (g *Grants) grantsTo(ctx context.Context, service string) ([]Grant, error) {
	if err := g.pointToOldGrants(ctx); err != nil {
		return nil, err
	}
	pointed, err := g.pointers.List(ctx, service+"#")
	names := slices.Collect(maps.Keys(pointed))
	grants := make([]Grant, len(names))
	err = errors.Join(err, parallel.Each(ctx, atOnce, names, func(ctx context.Context, name string) (err error) {
		grants[slices.Index(names, name)], _, err = g.claims.Get(ctx, strings.TrimPrefix(name, service+"#"))
		return err
	}))
	return slices.DeleteFunc(grants, func(grant Grant) bool { return !slices.Contains(grant.pointerNames(), service+"#"+grant.name()) }), err
}

// pointToOldGrants reads every grant, once in the table's life.
func (g *Grants) pointToOldGrants(ctx context.Context) error {
	if _, done, err := g.pointers.Get(ctx, allPointed); done || err != nil {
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
		names = append(names, grant.pointerNames()...)
	}
	put := func(ctx context.Context, name string) error { return g.pointers.Put(ctx, name, struct{}{}) }
	if err := parallel.Each(ctx, atOnce, names, put); err != nil {
		return err
	}
	return put(ctx, allPointed)
}
