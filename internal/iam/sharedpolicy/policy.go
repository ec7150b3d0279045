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

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/state"
)

const (
	// maxReadAge is how old a read may be when the write that rests on it is
	// sent. Other tools take no lease, so what they write meanwhile is lost.
	maxReadAge = 250 * time.Millisecond
	// maxNoteAge is how long a note in the journal serves for the write that it announces.
	maxNoteAge = time.Second
	lagPoll    = 500 * time.Millisecond
)

var (
	// ErrFull means that a change would take a policy over its limit.
	ErrFull = errors.New("is full")

	errOldRead = errors.New("the read is too old to write back")
	errBehind  = errors.New("the read does not show the last write")
)

// Policy is one policy document and the way to reach it.
type Policy struct {
	Store *state.Store
	// ARN is that of the resource that has the policy.
	ARN string
	// Lease names the lease. Every writer of the document must use the same.
	Lease string
	// Limit is the most characters that the policy may hold. Zero leaves the
	// check to the service, which suits a quota that can be raised.
	Limit int
	// Journal is set where reads may lag behind writes, as IAM's do.
	Journal state.Journal

	// Read returns the document as JSON, or "" if there is certainly none.
	Read func(context.Context) (string, error)
	// Write replaces the document with doc.String(). No service takes one that
	// is Empty, so then it deletes the policy, unless the edit Put a placeholder.
	Write func(ctx context.Context, doc *Document) error
}

// Peek reads the document without the lease, for looking only. With a Journal,
// it waits until the read shows the last write.
func (p Policy) Peek(ctx context.Context) (doc *Document, err error) {
	err = wait.For{What: "IAM to show the last change to " + p.ARN, Every: lagPoll}.Until(ctx, func(ctx context.Context) (bool, error) {
		var r reading
		r, err = p.read(ctx)
		doc = r.doc
		return err == nil && r.last.ShownBy(doc.Digest()), err
	})
	return doc, err
}

// reading is a document, and the last write that it should show.
type reading struct {
	doc  *Document
	at   time.Time
	last state.Write
	// unjournalled is why last is not known. That forbids writing, but not looking.
	unjournalled error
}

func (p Policy) read(ctx context.Context) (r reading, err error) {
	reads := []func(context.Context) error{func(ctx context.Context) error {
		text, err := p.Read(ctx)
		if r.at = time.Now(); err != nil {
			return err
		}
		if r.doc, err = Parse(text); err != nil {
			return fmt.Errorf("the policy of %s cannot be read: %w", p.ARN, err)
		}
		return nil
	}}
	if p.Journal != nil {
		reads = append(reads, func(ctx context.Context) (err error) {
			r.last, err = p.Journal.Last(ctx)
			if errors.Is(err, state.ErrDamaged) {
				return nil // the next write mends it
			}
			if awscall.Lasting(err) {
				r.unjournalled, err = err, nil
			}
			return err
		})
	}
	return r, parallel.Do(ctx, reads...)
}

// Edit calls edit with the document as it stands, under the lease.
//
// confirm runs beside the read, and its error counts only if there is something
// to write. edit runs again on a fresh read whenever Save asks for one, so it
// must return Save's error, and must not wait for anything.
func (p Policy) Edit(ctx context.Context, confirm func(context.Context) error, edit func(context.Context, *Draft) error) error {
	notes := &notes{}
	for {
		err := p.Store.Hold(ctx, p.Lease, confirm, func(ctx context.Context, lease *state.Lease) error {
			for {
				r, err := p.read(ctx)
				if err != nil {
					return err
				}
				if !notes.allow(r) {
					return errBehind
				}
				draft := &Draft{Document: r.doc, Lease: lease, policy: p, reading: r, notes: notes, saved: r.doc.String(), digest: r.doc.Digest()}
				if err := edit(ctx, draft); !errors.Is(err, errOldRead) {
					return err
				}
			}
		})
		if !errors.Is(err, errBehind) {
			return err
		}
		// Wait without the lease, and without a confirm for every look.
		if _, err := p.Peek(ctx); err != nil {
			return err
		}
	}
}

// notes is what one Edit has put in the journal.
type notes struct {
	// noted announces a write of ours, which changes the document with the digest base.
	noted state.Write
	base  string
	// before is what the journal held until then.
	before state.Write
}

// allow reports whether a reading is safe to edit. If our own write may not
// have landed, so is the document that it changed: the same edit gives the same result.
func (n *notes) allow(r reading) bool {
	digest := r.doc.Digest()
	return r.last.ShownBy(digest) || n.stillLast(r) && digest == n.base
}

func (n *notes) stillLast(r reading) bool {
	return n.noted.Digest == r.last.Digest && n.noted.At.Equal(r.last.At)
}

// Draft is a document under its lease.
type Draft struct {
	*Document
	// Lease is for any other write that goes with the policy's, such as a claim.
	Lease *state.Lease

	policy        Policy
	reading       reading
	notes         *notes
	saved, digest string
}

// Changed reports whether Save has anything to write.
func (d *Draft) Changed() bool { return d.String() != d.saved }

// Save writes the document if it has changed. Call it once.
func (d *Draft) Save(ctx context.Context) error {
	if !d.Changed() {
		return nil
	}
	if err := errors.Join(d.Lease.Confirmed(), d.reading.unjournalled); err != nil {
		return err
	}
	before, after := utf8.RuneCountInString(d.saved), utf8.RuneCountInString(d.String())
	if limit := d.policy.Limit; limit > 0 && after > max(limit, before) {
		return fmt.Errorf("the policy of %s %w: it has %d characters, this change needs %d, and the limit is %d; remove a statement, or list several principals in one",
			d.policy.ARN, ErrFull, before, after, limit)
	}
	// The note goes first, since a write may land though we never hear of it.
	if err := d.note(ctx); err != nil {
		return err
	}
	if time.Since(d.reading.at) > maxReadAge {
		return errOldRead
	}
	err := d.Lease.Write(ctx, func(ctx context.Context) error { return d.policy.Write(ctx, d.Document) })
	if err == nil {
		logctx.From(ctx).Info("wrote the policy", "of", d.policy.ARN, "characters", after)
	}
	if d.policy.Journal != nil && awscall.Lasting(err) && !awscall.MayLand(err) {
		// Nobody should wait for a write that was refused.
		err = errors.Join(err, d.policy.Journal.Note(ctx, d.notes.before))
	}
	return err
}

func (d *Draft) note(ctx context.Context) error {
	n, write := d.notes, state.Write{Digest: d.Digest(), At: time.Now().UTC()}
	if d.policy.Journal == nil || n.stillLast(d.reading) && n.noted.Digest == write.Digest && time.Since(n.noted.At) < maxNoteAge {
		return nil
	}
	if !n.stillLast(d.reading) {
		n.before = d.reading.last
	}
	n.noted, n.base = write, d.digest
	return d.Lease.Write(ctx, func(ctx context.Context) error { return d.policy.Journal.Note(ctx, write) })
}
