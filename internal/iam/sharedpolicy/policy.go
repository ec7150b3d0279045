// Package sharedpolicy edits our statements in a policy that others write too.
//
// AWS replaces such a policy whole and offers no version token, so an edit
// takes a lease, reads, changes only what is ours, and writes only on a change:
//
//	err := policy.Edit(ctx, req.Confirm, func(ctx context.Context, draft *sharedpolicy.Draft) error {
//		draft.Put(statement) // or draft.Remove(sid)
//		return draft.Save(ctx)
//	})
//
// A Delete goes through Edit too, even if it expects to find nothing: a read
// outside the lease could miss a cancelled Create that is about to write.
package sharedpolicy

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"stackhand/internal/base/parallel"
	"stackhand/internal/state"
)

// ErrFull means that a change would take a policy over its Limit.
var ErrFull = errors.New("is full")

// Policy is one policy document and the way to reach it.
type Policy struct {
	Store *state.Store
	// ARN is that of the resource that has the policy. It names the lease.
	ARN string
	// Limit is the most characters that the policy may hold. Zero leaves the
	// check to the service, which suits a quota that can be raised.
	Limit int
	// Settle is how long a write may take to show in reads. The next edit is
	// kept out for that long, or it could read the old document and write it back.
	Settle time.Duration

	// Read returns the document as JSON, or "" if there is certainly none.
	Read func(context.Context) (string, error)
	// Write replaces the document with doc.String(). No service takes one that
	// is Empty, so then it deletes the policy, unless the edit Put a placeholder.
	Write func(ctx context.Context, doc *Document) error
}

// Edit calls edit with the document as it stands, under the lease.
//
// confirm runs beside the read, and its error counts only if there is
// something to write. edit runs again, on a fresh read, if the lease runs out,
// and must not wait for anything: to retry a refused write, call Edit again.
func (p Policy) Edit(ctx context.Context, confirm func(context.Context) error, edit func(context.Context, *Draft) error) error {
	return p.Store.Hold(ctx, p.ARN, func(ctx context.Context, lease *state.Lease) error {
		draft := &Draft{policy: p, lease: lease}
		err := parallel.Do(ctx,
			func(ctx context.Context) (err error) { draft.Document, err = p.Peek(ctx); return err },
			func(ctx context.Context) error { draft.unconfirmed = confirm(ctx); return nil },
		)
		if err != nil {
			return err
		}
		draft.saved = draft.String()
		return edit(ctx, draft)
	})
}

// Peek reads the document without the lease, for looking only.
func (p Policy) Peek(ctx context.Context) (*Document, error) {
	text, err := p.Read(ctx)
	if err != nil {
		return nil, err
	}
	doc, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the policy of %s cannot be read: %w", p.ARN, err)
	}
	return doc, nil
}

// Draft is a document under its lease.
type Draft struct {
	*Document

	policy      Policy
	lease       *state.Lease
	saved       string
	unconfirmed error
}

// Confirmed returns what confirm did. Save checks it; check it before any
// other write that shares the lease, such as a record's.
func (d *Draft) Confirmed() error { return d.unconfirmed }

// Changed reports whether Save has anything to write.
func (d *Draft) Changed() bool { return d.String() != d.saved }

// Save writes the document if it has changed.
func (d *Draft) Save(ctx context.Context) error {
	if !d.Changed() {
		return nil
	}
	if d.unconfirmed != nil {
		return d.unconfirmed
	}
	before, after := utf8.RuneCountInString(d.saved), utf8.RuneCountInString(d.String())
	if limit := d.policy.Limit; limit > 0 && after > max(limit, before) {
		return fmt.Errorf("the policy of %s %w: it has %d characters, this change needs %d, and the limit is %d; remove a statement, or list several principals in one",
			d.policy.ARN, ErrFull, before, after, limit)
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("no time left to write the policy of %s: %w", d.policy.ARN, err)
	}
	// Even a write that reports a failure may have landed.
	d.lease.Linger(d.policy.Settle)
	if err := d.policy.Write(ctx, d.Document); err != nil {
		return err
	}
	d.saved = d.String()
	return nil
}
