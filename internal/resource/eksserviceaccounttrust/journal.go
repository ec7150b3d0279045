package eksserviceaccounttrust

import (
	"maps"
	"time"

	"stackhand/internal/iam/sharedpolicy"
)

const (
	journalKind = "trust-writes"
	// maxLag is how long a write may be missing from IAM's reads. It usually
	// takes seconds. After that, the role's owner is taken to have undone it.
	maxLag = time.Minute
)

// journal holds, by Sid, our latest writes to one role.
//
// The lease alone is not enough for IAM: the next holder may read the policy
// as it was before the last write, and write that back. The state table's reads
// are consistent, so the journal tells such a read from a current one.
type journal map[string]write

type write struct {
	// Statement is nil for a removal.
	Statement *sharedpolicy.Statement `json:"statement"`
	At        time.Time               `json:"at"`
}

// with returns the journal after one more write.
func (j journal) with(sid string, statement *sharedpolicy.Statement) journal {
	next := journal{}
	maps.Copy(next, j)
	maps.DeleteFunc(next, func(_ string, w write) bool { return w.settled() })
	next[sid] = write{Statement: statement, At: time.Now().UTC()}
	return next
}

// missingFrom reports whether a policy lacks a recent write of this Sid, and of any other.
func (j journal) missingFrom(policy, sid string) (own, others bool) {
	for written, w := range j {
		switch {
		case w.settled() || shows(policy, written, w.Statement):
		case written == sid:
			own = true
		default:
			others = true
		}
	}
	return own, others
}

func (w write) settled() bool { return time.Since(w.At) >= maxLag }

// shows reports whether a policy has the statement or, if that is nil, lacks the Sid.
func shows(policy, sid string, statement *sharedpolicy.Statement) bool {
	doc, err := sharedpolicy.Parse(policy)
	return err == nil && !change(doc, sid, statement)
}
