package eksserviceaccounttrust

import (
	"context"
	"time"

	"stackhand/internal/state"
)

// journal is the state.Journal of one role's trust policy.
type journal struct {
	items state.Items[map[string]entry]
	role  string
}

// entry is stored under the name "policy". 0.1.0 stored one under each Sid, with
// no digest: no read matches that, so its writes are waited out.
type entry struct {
	Digest string    `json:"digest"`
	At     time.Time `json:"at"`
}

func newJournal(store *state.Store, roleARN string) journal {
	return journal{items: state.Items[map[string]entry]{Store: store, Kind: "trust-writes"}, role: roleARN}
}

func (j journal) Last(ctx context.Context) (last state.Write, err error) {
	entries, _, err := j.items.Get(ctx, j.role)
	for _, e := range entries {
		if e.At.After(last.At) {
			last = state.Write(e)
		}
	}
	return last, err
}

func (j journal) Note(ctx context.Context, w state.Write) error {
	return j.items.Put(ctx, j.role, map[string]entry{"policy": entry(w)})
}
