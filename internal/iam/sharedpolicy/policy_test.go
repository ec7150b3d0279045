package sharedpolicy_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

const theirs = `{"Statement":[{"Sid":"Theirs"}]}`

// stored returns a policy that lives in text, and ignores its context.
func stored(text *string) sharedpolicy.Policy {
	return sharedpolicy.Policy{
		Store: state.InMemory(), ARN: "web", Lease: "web",
		Read:  func(context.Context) (string, error) { return *text, nil },
		Write: func(_ context.Context, doc *sharedpolicy.Document) error { *text = doc.String(); return nil },
	}
}

func put(ctx context.Context, p sharedpolicy.Policy, sid string, unconfirmed error) error {
	return p.Edit(ctx, func(context.Context) error { return unconfirmed }, func(ctx context.Context, draft *sharedpolicy.Draft) error {
		statement := ours
		statement.Sid = sid
		draft.Put(statement)
		return draft.Save(ctx)
	})
}

func TestAFailedReadNeverLeadsToAWrite(t *testing.T) {
	for _, reply := range []string{"", "{", "null", "{}", "[]", `{"Statement": ["text"]}`} {
		text := theirs
		p := stored(&text)
		p.Read = func(context.Context) (string, error) {
			if reply == "" {
				return "", errors.New("denied")
			}
			return reply, nil
		}
		if err := put(t.Context(), p, "Ours", nil); err == nil || text != theirs {
			t.Errorf("after reading %q, Edit() = %v and left %s", reply, err, text)
		}
	}
}

func TestConfirmCountsOnlyForAWrite(t *testing.T) {
	text, late := theirs, errors.New("not awaited")
	p := stored(&text)
	if err := put(t.Context(), p, "Ours", late); !errors.Is(err, late) || text != theirs {
		t.Errorf("Edit() = %v and left %s, want no write", err, text)
	}
	if err := errors.Join(put(t.Context(), p, "Ours", nil), put(t.Context(), p, "Ours", late)); err != nil {
		t.Errorf("Edit() with nothing to write = %v", err)
	}
}

func TestAFullPolicyGivesTheSizes(t *testing.T) {
	doc := parse(t, theirs)
	doc.Put(ours)
	text, needed := theirs, len(doc.String())
	p := stored(&text)

	p.Limit = needed - 1
	want := fmt.Sprintf("it has %d characters, this change needs %d, and the limit is %d", len(theirs), needed, needed-1)
	if err := put(t.Context(), p, "Ours", nil); !strings.Contains(fmt.Sprint(err), want) || text != theirs {
		t.Errorf("Edit() = %v and left %s, want %q and no write", err, text, want)
	}
	p.Limit = needed
	if err := put(t.Context(), p, "Ours", nil); err != nil {
		t.Errorf("Edit() at the limit = %v", err)
	}
}

func TestAHolderWhoseLeaseRanOutStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := theirs
		p := stored(&text)
		stalled, reads := p, 0
		stalled.Read = func(context.Context) (string, error) {
			read := text
			if reads++; reads == 1 {
				time.Sleep(state.LeaseTime)
				if err := put(t.Context(), p, "Next", nil); err != nil {
					t.Error(err)
				}
			}
			return read, nil
		}
		err := put(t.Context(), stalled, "Stalled", nil)
		if err != nil || !strings.Contains(text, "Theirs") || !strings.Contains(text, "Next") || !strings.Contains(text, "Stalled") {
			t.Errorf("Edit() = %v and left %s, want all three statements", err, text)
		}
	})
}

func TestASlowConfirmLeadsToAFreshRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := theirs
		read := make(chan struct{})
		slow := func(context.Context) error {
			<-read
			time.Sleep(6 * time.Second)
			text = `{"Statement":[{"Sid":"Theirs"},{"Sid":"Meanwhile"}]}`
			return nil
		}
		p := stored(&text)
		var reads int
		peek := p.Read
		p.Read = func(ctx context.Context) (string, error) {
			if reads++; reads == 1 {
				defer close(read)
			}
			return peek(ctx)
		}
		err := p.Edit(t.Context(), slow, func(ctx context.Context, draft *sharedpolicy.Draft) error {
			draft.Put(ours)
			return draft.Save(ctx)
		})
		if err != nil || !strings.Contains(text, "Meanwhile") || !strings.Contains(text, ours.Sid) {
			t.Errorf("Edit() = %v and left %s, want both statements", err, text)
		}
	})
}
