package sharedpolicy_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go"

	"stackhand/internal/base/awscall"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

type journal struct{ last state.Write }

func (j *journal) Last(context.Context) (state.Write, error)   { return j.last, nil }
func (j *journal) Note(_ context.Context, w state.Write) error { j.last = w; return nil }

func TestARefusalDoesNotHideAnEarlierWriteThatLandedUnheard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, writes := theirs, 0
		p := stored(&text)
		p.Journal = &journal{}
		unheard, shows := "", time.Now().Add(state.MaxLag/2)
		p.Read = func(context.Context) (string, error) {
			if unheard != "" && time.Now().After(shows) {
				text, unheard = unheard, ""
			}
			return text, nil
		}
		unlucky := p
		unlucky.Write = func(_ context.Context, doc *sharedpolicy.Document) error {
			if writes++; writes > 1 {
				return errors.New("refused")
			}
			unheard = doc.String()
			return awscall.MarkPassing(&smithy.OperationError{Err: errors.New("no reply")})
		}
		if put(t.Context(), unlucky, "First", nil) == nil {
			t.Error("the refusal was not reported")
		}
		if err := put(t.Context(), p, "Next", nil); err != nil || !strings.Contains(text, "First") || !strings.Contains(text, "Next") {
			t.Errorf("Edit() = %v and left %s, want both statements", err, text)
		}
	})
}

func TestAReplyThatWasSlowIsNotWrittenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := theirs
		p := stored(&text)
		p.Read = func(context.Context) (string, error) {
			read := text
			if read == theirs {
				text = `{"Statement":[{"Sid":"Theirs"},{"Sid":"Meanwhile"}]}`
				time.Sleep(6 * time.Second)
			}
			return read, nil
		}
		if err := put(t.Context(), p, "Ours", nil); err != nil || !strings.Contains(text, "Meanwhile") {
			t.Errorf("Edit() = %v and left %s, want the statement that was written meanwhile", err, text)
		}
	})
}
