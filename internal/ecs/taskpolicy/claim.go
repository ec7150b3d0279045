package taskpolicy

import (
	"context"
	"time"

	"stackhand/internal/state"
)

// Claim is put in the state table just before a stack's policy on a role is
// written. It lets a Delete find roles that its id does not name, and holds the
// policy's latest state.Write.
type Claim struct {
	Role string `json:"role"`
	// Resources holds a hash of each logical id that may have grants in the policy.
	Resources []string  `json:"resources"`
	Digest    string    `json:"digest"`
	Written   time.Time `json:"written"`
}

// Claims holds every Claim, as STACKID#ROLE, with the role in lower case.
func Claims(store *state.Store) state.Items[Claim] {
	return state.Items[Claim]{Store: store, Kind: "task-access"}
}

// journal is the state.Journal that is kept in one Claim.
type journal struct {
	claims     state.Items[Claim]
	name, role string
	// resources goes with the next Note.
	resources []string
}

func (j *journal) Last(ctx context.Context) (state.Write, error) {
	claim, _, err := j.claims.Get(ctx, j.name)
	return state.Write{Digest: claim.Digest, At: claim.Written}, err
}

func (j *journal) Note(ctx context.Context, w state.Write) error {
	return j.claims.Put(ctx, j.name, Claim{Role: j.role, Resources: j.resources, Digest: w.Digest, Written: w.At})
}
