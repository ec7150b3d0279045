package state

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/parallel"
	"stackhand/internal/stackrecord"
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
	id, err := stackrecord.ParseID(o.StackID)
	if err != nil {
		return false, err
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
		return false, nil
	}
	if err != nil || stack.Status == types.StackStatusDeleteComplete {
		return false, err
	}

	// Until an update is settled, either side of a replacement may be the one that stays.
	unsettled := stack.Status == types.StackStatusUpdateInProgress || stack.Status == types.StackStatusUpdateRollbackInProgress
	return slices.ContainsFunc(resources, func(r stackrecord.Resource) bool {
		going := strings.HasPrefix(string(r.Status), "DELETE_") || r.Status == types.ResourceStatusCreateFailed
		return r.LogicalID == o.LogicalID && !going &&
			(r.PhysicalID == o.PhysicalID || unsettled || r.Status == types.ResourceStatusCreateInProgress)
	}), nil
}
