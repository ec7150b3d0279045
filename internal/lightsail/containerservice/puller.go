package containerservice

import (
	"time"

	"stackhand/internal/state"
)

// RepairTime is how long repair gets to put back a puller role or its grant,
// which an update earlier in the same stack operation may have undone.
const RepairTime = 5 * time.Minute

// Puller says whose puller role an ARN is, or once was.
type Puller struct {
	Service string `json:"service"`
}

// Pullers holds a Puller for each role's ARN. CloudFormation goes on passing
// the ARN that it cached, even after reactivation has given the role another.
func Pullers(store *state.Store) state.Items[Puller] {
	return state.Items[Puller]{Store: store, Kind: "puller-arn"}
}
