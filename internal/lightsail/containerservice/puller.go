package containerservice

import (
	"context"
	"time"

	"stackhand/internal/state"
)

const pullerKind = "puller-arn"

// RepairTime is how long repair gets to put back a puller role or its grant,
// which an update earlier in the same stack operation may have undone.
const RepairTime = 5 * time.Minute

type pullerRecord struct {
	Service string `json:"service"`
}

// RememberPuller records whose role an ARN is. CloudFormation goes on passing
// the ARN that it cached, even after reactivation has given the role another.
func RememberPuller(ctx context.Context, store *state.Store, roleARN, service string) error {
	return store.Put(ctx, state.Key{Kind: pullerKind, Name: roleARN}, pullerRecord{Service: service})
}

// RecallPuller returns the service whose role an ARN once was, or "".
func RecallPuller(ctx context.Context, store *state.Store, roleARN string) (string, error) {
	record, _, err := state.Get[pullerRecord](ctx, store, state.Key{Kind: pullerKind, Name: roleARN})
	return record.Service, err
}
