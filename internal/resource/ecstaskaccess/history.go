package ecstaskaccess

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/base/logctx"
)

// history is what the stack's events prove about the resource. It serves only
// to find leftovers and to get through a rollback, so what cannot be read
// stays at its zero value.
type history struct {
	// stackStatus is that of the stack's newest event.
	stackStatus types.StackStatus
	// current is the id that the operation under way gave the resource, if any.
	current string
	// stable is the id that it had before the operation.
	stable string
}

func readHistory(ctx context.Context, req request) history {
	var h history
	stack, err := req.Record()
	if err != nil {
		return h
	}
	inOperation := true
	for event, err := range stack.History.All(ctx) {
		completed := event.Status == types.ResourceStatusCreateComplete || event.Status == types.ResourceStatusUpdateComplete
		switch {
		case err != nil:
			logctx.From(ctx).Warn("cannot read the stack's older events", "error", err.Error())
		case event.StackStatus != "":
			if h.stackStatus == "" {
				h.stackStatus = event.StackStatus
			}
			if h.stackStatus == types.StackStatusDeleteInProgress {
				return h // no id matters any more
			}
			inOperation = inOperation && !event.Stable()
		case event.LogicalID != req.LogicalID:
		case completed && !inOperation:
			h.stable = event.PhysicalID
			return h
		case completed && h.current == "":
			h.current = event.PhysicalID
			if !req.RollingBack {
				return h // cleanup needs no more, and an old stack has thousands of events
			}
		}
	}
	return h
}
