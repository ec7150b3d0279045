package state

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/stackrecord"
)

// stacksInFlight bounds the stacks that are read together.
const stacksInFlight = 16

// Claim stores an item under a lease, unless it is already stored just so.
func (i Items[T]) Claim(ctx context.Context, lease *Lease, name string, item T) error {
	_, err := i.Swap(ctx, lease, name, item)
	return err
}

// Swap is Claim, and also returns the item that was there before.
func (i Items[T]) Swap(ctx context.Context, lease *Lease, name string, item T) (before T, err error) {
	// One that cannot be read is written afresh.
	before, found, err := i.Get(ctx, name)
	if found && err == nil && reflect.DeepEqual(before, item) {
		return before, nil
	}
	return before, lease.Write(ctx, func(ctx context.Context) error { return i.Put(ctx, name, item) })
}

// Forget removes a claim under a lease, and returns it if there was one. A
// table that cannot be read is no failure, since a claim that outlives its
// resource does not count.
func (i Items[T]) Forget(ctx context.Context, lease *Lease, name string) (item T, found bool, err error) {
	item, found, err = i.Get(ctx, name)
	if found {
		return item, true, lease.Write(ctx, func(ctx context.Context) error { return i.Remove(ctx, name) })
	}
	if awscall.Lasting(err) {
		logctx.From(ctx).Warn("a claim may be left in the state table", "kind", i.Kind, "name", name, "error", err.Error())
		err = nil
	}
	return item, false, err
}

// Owner is the custom resource that a claim belongs to. A claim can outlive
// it, when a Delete is skipped or abandoned, and then must not count.
type Owner struct {
	StackID    string `json:"stackId"`
	LogicalID  string `json:"logicalId"`
	PhysicalID string `json:"physicalId"`
}

// Owned is a claim that embeds its Owner.
type Owned interface{ owner() Owner }

func (o Owner) owner() Owner { return o }

// Living sorts claims by whether their owners are still part of their stacks,
// and reads each stack once. A claim whose stack cannot be read is in neither
// list, and explain words its part of the error. It pages, so hold no lease.
func Living[T Owned](ctx context.Context, records *stackrecord.Reader, claims []T, explain func(T, error) error) (living, gone []T, err error) {
	var mu sync.Mutex
	byStack := GroupBy(claims, func(claim T) string { return claim.owner().StackID })
	err = parallel.Each(ctx, stacksInFlight, byStack, func(ctx context.Context, claims []T) (failures error) {
		stack, resources, err := readStack(ctx, records, claims[0].owner().StackID)
		mu.Lock()
		defer mu.Unlock()
		for _, claim := range claims {
			switch {
			case err != nil && !errors.Is(err, stackrecord.ErrNoStack):
				failures = errors.Join(failures, explain(claim, err))
			case err == nil && claim.owner().listedIn(stack, resources):
				living = append(living, claim)
			default:
				gone = append(gone, claim)
			}
		}
		return failures
	})
	return living, gone, err
}

func readStack(ctx context.Context, records *stackrecord.Reader, stackID string) (stack *stackrecord.Stack, resources []stackrecord.Resource, err error) {
	id, err := stackrecord.ParseID(stackID)
	if err == nil {
		err = parallel.Do(ctx,
			func(ctx context.Context) (err error) { stack, err = records.Stack(ctx, id); return err },
			func(ctx context.Context) (err error) { resources, err = records.Resources(ctx, id); return err },
		)
	}
	return stack, resources, err
}

func (o Owner) listedIn(stack *stackrecord.Stack, resources []stackrecord.Resource) bool {
	at := slices.IndexFunc(resources, func(r stackrecord.Resource) bool {
		going := strings.HasPrefix(string(r.Status), "DELETE_") || r.Status == types.ResourceStatusCreateFailed
		return r.LogicalID == o.LogicalID && !going
	})
	switch {
	case at < 0, stack.Status == types.StackStatusDeleteComplete:
		return false
	case resources[at].PhysicalID == o.PhysicalID, resources[at].Status == types.ResourceStatusCreateInProgress:
		return true
	}
	// If this update is replacing the resource, either side may be the one that stays.
	return stack.Status == types.StackStatusUpdateRollbackInProgress ||
		stack.Status == types.StackStatusUpdateInProgress && !resources[at].Time.Before(stack.Began)
}

// GroupBy returns the claims that share each key.
func GroupBy[T any](claims []T, key func(T) string) (groups [][]T) {
	at := map[string]int{}
	for _, claim := range claims {
		if _, seen := at[key(claim)]; !seen {
			at[key(claim)], groups = len(groups), append(groups, nil)
		}
		groups[at[key(claim)]] = append(groups[at[key(claim)]], claim)
	}
	return groups
}
