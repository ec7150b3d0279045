package ecrpullaccess

import (
	"context"
	"fmt"
	"slices"
	"time"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/consent"
	"stackhand/internal/ecr/ecrpolicy"
)

// checkConsent fails if g lets anyone new pull, from a repository that the
// stack neither owns nor is let into. claimed is zero if there is no claim.
func (r resource) checkConsent(ctx context.Context, req request, g, claimed Grant) error {
	// Another repository has taken the name since this resource last wrote.
	replaced := claimed.Created != 0 && claimed.Created != g.Created
	switch {
	case req.RollingBack && replaced:
		// Granting on it would put nothing back, and may be what the update was refused.
		return fmt.Errorf("the repository %q that had the grant %w any more: another has its name", g.Repository, awscall.ErrMissing)
	case req.RollingBack:
		return nil
	case req.PhysicalID == g.PhysicalID && !replaced:
		if adds, err := r.addsPrincipal(ctx, g, claimed); !adds {
			return err
		}
	}
	tags, err := ecrpolicy.Tags(ctx, r.ecr, g.Repository, g.RepositoryARN)
	if err != nil {
		return err
	}
	return consent.Check(ctx, r.stacks, req, consent.Target{
		Kind: consent.Repository, Name: g.Repository, ARN: g.RepositoryARN, Region: req.Stack.Region,
		Listed: tags[consent.PullAccessTag], Created: time.UnixMilli(g.Created),
	})
}

// addsPrincipal goes by the claim or, if that was lost, by the statement. It
// cannot go by the previous properties, which may be those of a refused update.
func (r resource) addsPrincipal(ctx context.Context, g, claimed Grant) (bool, error) {
	had := claimed.Principals
	if claimed.Sid == "" {
		doc, err := r.policy(g).Peek(ctx)
		if err != nil {
			return false, err
		}
		for _, arn := range doc.Principals(g.Sid) {
			had = append(had, Principal{ARN: arn})
		}
	}
	return slices.ContainsFunc(g.Principals, func(p Principal) bool { return !slices.ContainsFunc(had, p.is) }), nil
}

// is takes a service's puller role for one principal, whatever ARN it has now.
func (p Principal) is(other Principal) bool {
	return p.ARN == other.ARN || p.Service != "" && p.Service == other.Service
}
