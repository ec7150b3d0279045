package state

import (
	"context"
	"time"
)

// MaxLag is how long a write may be missing from IAM's reads. It usually takes
// seconds. After that, the document's owner is taken to have changed it.
const MaxLag = time.Minute

// writeTime is the most that lies between noting a write and its landing.
const writeTime = 2 * time.Second

// Write is the latest write to a document whose reads may lag.
//
// A lease alone is not enough for IAM: the next holder may read the document as
// it was before the last write, and write that back. The table's reads are
// consistent, so noting each write there tells such a read from a current one.
type Write struct {
	Digest string
	At     time.Time
}

// ShownBy reports whether a reading with this digest is safe to act on.
func (w Write) ShownBy(digest string) bool {
	return digest == w.Digest || time.Since(w.At) >= MaxLag+writeTime
}

// Journal keeps one document's latest Write.
type Journal interface {
	// Last returns the zero Write if none is noted.
	Last(context.Context) (Write, error)
	Note(context.Context, Write) error
}
