package eksserviceaccounttrust_test

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"sync"
	"testing"
	"time"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/state"
)

func (w *world) journal() string {
	record, _, err := state.Get[json.RawMessage](w.t.Context(), w.store, state.Key{Kind: "trust-writes", Name: "arn:aws:iam::123456789012:role/app"})
	if err != nil {
		w.t.Fatal(err)
	}
	return string(record)
}

// from moves a request to another stack.
func from(stack string, req sandbox.Request) sandbox.Request {
	req.Stack = stack
	return req
}

func TestJournalFormat(t *testing.T) {
	inWorld(t, func(w *world) {
		want := func(statement string) {
			pattern := `^\{"` + shopSid + `":\{"statement":` + statement + `,"at":"2000-01-01T00:0[\d:.]+Z"\}\}$`
			if !regexp.MustCompile(pattern).MatchString(w.journal()) {
				t.Errorf("journal = %s, want %s", w.journal(), pattern)
			}
		}
		w.succeeds(from("settled", create(nil)))
		time.Sleep(time.Minute)
		w.succeeds(create(nil))
		want(`\{"Sid":"` + shopSid + `","Effect":"Allow",.*\}`)
		w.succeeds(remove("eks-trust:App"))
		want("null")
	})
}

func TestConcurrentChangesAllStandThoughReadsLag(t *testing.T) {
	for _, lag := range []time.Duration{0, 3 * time.Second, 55 * time.Second} {
		inWorld(t, func(w *world) {
			w.succeeds(from("old", create(with{"ServiceAccount": "old"})))
			w.lag = lag
			clear(w.providers)
			w.within(4*(lag+2*time.Second), func() {
				var all sync.WaitGroup
				for name, role := range map[string]string{"a": "App", "b": "app", "c": "APP"} {
					all.Go(func() {
						w.succeeds(from(name, create(with{"ServiceAccount": name, "RoleName": role, "CreateOIDCProvider": "true"})))
					})
				}
				all.Go(func() { w.succeeds(from("old", remove("eks-trust:App"))) })
				all.Wait()
			})
			w.wantTrusted("App", "a", "b", "c")
		})
	}
}

func TestAStaleReadIsNotTakenForNothingToDo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lag = 40 * time.Second
		w.succeeds(create(nil))
		w.succeeds(remove("eks-trust:App"))
		w.wantTrusted("App")

		w.succeeds(create(nil))
		time.Sleep(w.lag)
		w.succeeds(update(with{"ServiceAccount": "worker"}))
		w.succeeds(rollBack(nil))
		w.wantTrusted("App", "web")
	})
}

func TestAWriteThatSeemedToFailStillCounts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lag = 30 * time.Second
		stop := w.Intercept(setTrust, func(_ context.Context, call sandbox.Call) error {
			form, _ := url.ParseQuery(string(call.Body)) // the SDK's own
			w.roles["app"].write(form.Get("PolicyDocument"), w.lag)
			return &sandbox.Error{Code: "ServiceFailure", Status: 500}
		})
		id := w.fails(create(nil), "ServiceFailure").PhysicalID
		stop()
		w.wantTrusted("App", "web")
		w.succeeds(remove(id))
		w.wantTrusted("App")
	})
}

func TestWhatTheOwnerRemovedIsNotBroughtBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.succeeds(from("revoked", create(with{"ServiceAccount": "revoked"})))
		w.overwrite(ownerStatement)
		w.within(62*time.Second, func() { w.succeeds(create(nil)) })
		w.wantTrusted("App", "web")
	})
}

func TestTheAnswerWaitsUntilIAMShowsTheStatement(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lag = 8 * time.Second
		start := time.Now()
		w.succeeds(create(nil))
		if took := time.Since(start); took < w.lag || took > w.lag+2*time.Second {
			t.Errorf("took %s", took)
		}
	})
}
