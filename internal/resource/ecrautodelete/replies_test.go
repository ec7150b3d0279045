package ecrautodelete_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"stackhand/internal/customresource"
	"stackhand/internal/resource/ecrautodelete"
	"stackhand/internal/sandbox"
)

// rewriting is an HTTP client that replaces text in the sandbox's replies.
type rewriting struct {
	cloud            *sandbox.Cloud
	old, replacement string
}

func (c rewriting) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.cloud.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(c.old), []byte(c.replacement))))
	return resp, err
}

func TestEmptiesWhateverTheRepliesLeaveOut(t *testing.T) {
	for _, field := range []string{"imageManifestMediaType", "imageId"} {
		t.Run(field, func(t *testing.T) {
			inWorld(t, sandbox.Quirks{}, func(w *world) {
				cfg := w.Config()
				cfg.HTTPClient = rewriting{cloud: w.Cloud, old: `"` + field + `"`, replacement: `"ignored"`}
				settings := ecrautodelete.Settings{Settings: customresource.Settings{Transport: w.Cloud}}
				w.Provide(ecrautodelete.Type, sandbox.Function{Handler: ecrautodelete.New(cfg, settings)})
				w.deployEmpty()
				w.PushBuildx("web", 700)
				digest := w.Push("web", sandbox.Image{})
				for range 9 {
					digest = w.Push("web", sandbox.Image{Children: []string{digest}})
				}
				w.wantEmptied(2110)
			})
		})
	}
}

func TestAPageTokenThatDeletionsInvalidate(t *testing.T) {
	inWorld(t, sandbox.Quirks{}, func(w *world) {
		w.deployEmpty()
		w.PushPlain("web", 60_000) // more pages than passes are allowed
		w.Intercept("ecr:DescribeImages", func(_ context.Context, call sandbox.Call) error {
			if bytes.Contains(call.Body, []byte(`"nextToken"`)) {
				return &sandbox.Error{Code: "InvalidParameterException", Message: "Invalid token"}
			}
			return nil
		})
		w.wantEmptied(60_000)
	})
}

func TestALimitWithNoBurstAndPassingFaults(t *testing.T) {
	inWorld(t, sandbox.Quirks{}, func(w *world) {
		w.deployEmpty()
		w.PushPlain("web", 10_000)
		limiter := rate.NewLimiter(2, 1)
		var calls atomic.Int32
		w.Intercept("ecr:", func(context.Context, sandbox.Call) error {
			switch {
			case calls.Add(1)%100 == 0:
				return &sandbox.Error{Code: "ServerException", Status: http.StatusInternalServerError}
			case !limiter.Allow():
				return &sandbox.Error{Code: "ThrottlingException"}
			}
			return nil
		})
		w.wantEmptied(10_000)
		// The limit allows the 111 calls in 55 s.
		if took := w.Exchanges()[1].Took; took > 110*time.Second {
			t.Errorf("took %s", took)
		}
	})
}
