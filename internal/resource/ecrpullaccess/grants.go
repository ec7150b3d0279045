package ecrpullaccess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

const (
	// visibilityTime is how long ECR may take to accept a new principal, with a minute to spare.
	visibilityTime = 3 * time.Minute
	// atOnce bounds the repositories or grants that are worked on together.
	atOnce = 16
)

type ecrAPI interface {
	ecrpolicy.API
	ecrpolicy.TagsAPI
}

// Grants edits repositories' policies, for the resource and for repair.
type Grants struct {
	ecr       ecrAPI
	lightsail containerservice.API
	stacks    *stackrecord.Reader
	store     *state.Store
	claims    state.Items[Grant]
	// byService is an index. It has SERVICE#REPOSITORY#SID for each grant to a
	// puller role, so that repairing one service reads no other's grants.
	byService state.Items[struct{}]
}

// NewGrants returns Grants that keeps its leases and claims in store.
func NewGrants(cfg aws.Config, store *state.Store) *Grants {
	return &Grants{
		ecr: ecr.NewFromConfig(cfg), lightsail: lightsail.NewFromConfig(cfg), stacks: stackrecord.NewReader(cfg),
		store: store, claims: Claims(store), byService: state.Items[struct{}]{Store: store, Kind: "service-grant"},
	}
}

func (g *Grants) policy(of Grant) sharedpolicy.Policy {
	return ecrpolicy.New(g.ecr, g.store, of.Repository, of.RepositoryARN)
}

// putIn edits the grant's statement in doc, and reports whether that took a
// change. A principal that the statement lacks is added only if mayAdd says so.
func (g Grant) putIn(doc *sharedpolicy.Document, who audience, mayAdd func(arn string) bool) bool {
	named := doc.Principals(g.Sid)
	arns := slices.DeleteFunc(slices.Concat(who.arns, who.keepIfNamed), func(arn string) bool {
		added := slices.Contains(who.arns, arn) && mayAdd(arn)
		return !added && !slices.Contains(named, arn)
	})
	if len(arns) == 0 {
		return doc.Remove(g.Sid)
	}
	return doc.Put(sharedpolicy.Statement{
		Sid:       g.Sid,
		Effect:    "Allow",
		Principal: map[string][]string{"AWS": slices.Compact(slices.Sorted(slices.Values(arns)))},
		Action:    ecrpolicy.PullActions,
	})
}

func anyone(string) bool { return true }

// change is one write of a grant's statement, by the resource or by repair.
type change struct {
	grant Grant
	// partial grants as many principals as ECR accepts, not all or none.
	partial bool
	// audience runs under the lease, beside the read. Its error forbids any write.
	audience func(context.Context) (audience, error)
	// afterwards runs under the lease, once the policy has the statement.
	afterwards func(context.Context, *state.Lease) error
}

// converge writes the statement with all its principals, or says why it cannot.
func (g *Grants) converge(ctx context.Context, c change) error {
	var who audience
	triedEach := false
	err := whileRefused(ctx, c.grant, func(ctx context.Context) (err error) {
		who, err = g.put(ctx, c, anyone)
		if c.partial && !triedEach && refusedOrFull(err) {
			// Those that ECR does accept should not wait for the others.
			triedEach = true
			return cmp.Or(g.putEach(ctx, c, who.arns), err)
		}
		return err
	})
	if !errors.Is(err, ecrpolicy.ErrRefused) {
		return err
	}
	err = fmt.Errorf("%w (the principals are %s, so check that they exist)", err, strings.Join(who.arns, ", "))
	if c.partial {
		return errors.Join(err, g.putEach(ctx, c, who.arns))
	}
	return err
}

// whileRefused tries again while ECR refuses the policy: it says the same of a
// principal that it cannot see yet as of one that does not exist. The lease is
// free between tries.
func whileRefused(ctx context.Context, of Grant, try func(context.Context) error) error {
	var refusal error
	patience := wait.For{What: fmt.Sprintf("ECR to accept the policy of %q", of.Repository), Limit: visibilityTime}
	err := patience.Until(ctx, func(ctx context.Context) (bool, error) {
		if refusal = try(ctx); errors.Is(refusal, ecrpolicy.ErrRefused) {
			return false, nil
		}
		return true, refusal
	})
	if errors.Is(err, wait.ErrGaveUp) {
		return fmt.Errorf("%w: %w", err, refusal)
	}
	return err
}

func refusedOrFull(err error) bool {
	return errors.Is(err, ecrpolicy.ErrRefused) || errors.Is(err, sharedpolicy.ErrFull)
}

// putEach only removes principals at first, and then adds one at a time: ECR
// does not say which one it refuses.
func (g *Grants) putEach(ctx context.Context, c change, arns []string) error {
	for _, candidate := range append([]string{""}, arns...) {
		if _, err := g.put(ctx, c, func(arn string) bool { return arn == candidate }); err != nil && !refusedOrFull(err) {
			return err
		}
	}
	return nil
}

// put makes one try.
func (g *Grants) put(ctx context.Context, c change, mayAdd func(arn string) bool) (who audience, err error) {
	confirm := func(ctx context.Context) (err error) {
		who, err = c.audience(ctx)
		return err
	}
	err = g.policy(c.grant).Edit(ctx, confirm, func(ctx context.Context, draft *sharedpolicy.Draft) error {
		_ = draft.Lease.Confirmed() // waits for confirm to set who; its error counts only at a write
		c.grant.putIn(draft.Document, who, mayAdd)
		if err := save(ctx, draft); err != nil {
			return err
		}
		return c.afterwards(ctx, draft.Lease)
	})
	return who, err
}

// revoke removes a grant's claim and statement, and reports whether it found either.
func (g *Grants) revoke(ctx context.Context, of Grant, confirm func(context.Context) error) (found bool, err error) {
	forget := func(ctx context.Context, lease *state.Lease) error {
		claimed, err := g.forget(ctx, lease, of)
		found = found || claimed
		return err
	}
	policy := g.policy(of)
	// Another statement's principal may be so new that ECR does not always see it.
	err = whileRefused(ctx, of, func(ctx context.Context) error {
		return policy.Edit(ctx, confirm, func(ctx context.Context, draft *sharedpolicy.Draft) error {
			found = draft.Remove(of.Sid) || found
			// The claim goes first: should the rest fail, repair must not keep the grant alive.
			if err := forget(ctx, draft.Lease); err != nil {
				return err
			}
			return save(ctx, draft)
		})
	})
	if awscall.Lasting(err) {
		// The claim must go even if the policy cannot be read.
		err = cmp.Or(g.store.Hold(ctx, policy.Lease, confirm, forget), err)
	}
	return found, err
}

// save writes a changed policy, less any deleted principals in statements of ours.
func save(ctx context.Context, draft *sharedpolicy.Draft) error {
	if draft.Changed() {
		draft.DropDeleted(sidPrefix)
	}
	return draft.Save(ctx)
}
