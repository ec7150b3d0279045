package state

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/stackrecord"
)

// Owner is the custom resource that a record belongs to. A record can outlive
// it, when a Delete is skipped or abandoned, and then must not count.
type Owner struct {
	StackID    string `json:"stackId"`
	LogicalID  string `json:"logicalId"`
	PhysicalID string `json:"physicalId"`
}

// Exists asks CloudFormation whether the resource is still part of its stack.
func (o Owner) Exists(ctx context.Context, records *stackrecord.Reader) (bool, error) {
	living, err := Living(ctx, records, o.StackID, []Owner{o})
	return len(living) > 0, err
}

// Living returns those of one stack's owners that are still part of it. It
// reads the stack once.
func Living(ctx context.Context, records *stackrecord.Reader, stackID string, owners []Owner) ([]Owner, error) {
	id, err := stackrecord.ParseID(stackID)
	if err != nil {
		return nil, err
	}
	var (
		stack     *stackrecord.Stack
		resources []stackrecord.Resource
	)
	err = parallel.Do(ctx,
		func(ctx context.Context) (err error) { stack, err = records.Stack(ctx, id); return err },
		func(ctx context.Context) (err error) { resources, err = records.Resources(ctx, id); return err },
	)
	if errors.Is(err, stackrecord.ErrNoStack) {
		return nil, nil
	}
	if err != nil || stack.Status == types.StackStatusDeleteComplete {
		return nil, err
	}

	var living []Owner
	for _, o := range owners {
		listed, err := o.listedIn(ctx, stack, resources)
		if err != nil {
			return nil, err
		}
		if listed {
			living = append(living, o)
		}
	}
	return living, nil
}

func (o Owner) listedIn(ctx context.Context, stack *stackrecord.Stack, resources []stackrecord.Resource) (bool, error) {
	at := slices.IndexFunc(resources, func(r stackrecord.Resource) bool {
		going := strings.HasPrefix(string(r.Status), "DELETE_") || r.Status == types.ResourceStatusCreateFailed
		return r.LogicalID == o.LogicalID && !going
	})
	switch {
	case at < 0:
		return false, nil
	case resources[at].PhysicalID == o.PhysicalID, resources[at].Status == types.ResourceStatusCreateInProgress:
		return true, nil
	case stack.Status != types.StackStatusUpdateInProgress && stack.Status != types.StackStatusUpdateRollbackInProgress:
		return false, nil
	}
	// If this update is replacing the resource, either side may be the one that stays.
	for _, err := range stack.History.Recent(ctx, o.LogicalID) {
		return err == nil, err
	}
	return false, nil
}
