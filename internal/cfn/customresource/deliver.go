package customresource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
)

const (
	// samPlaceholderURL is in the event that sam local generate-event prints.
	samPlaceholderURL = "http://pre-signed-S3-url-for-response"

	putRetryPause = 250 * time.Millisecond
	putRetryLimit = time.Minute
	maxPutTime    = 5 * time.Second
)

// destination returns where the answer goes, or nil if it goes nowhere. The
// URL is a credential, so no error here or in deliver may quote it.
func destination(raw string, local bool) (*url.URL, error) {
	if local && (raw == "" || raw == samPlaceholderURL) {
		return nil, nil
	}
	to, err := url.Parse(raw)
	if err != nil || to.Host == "" {
		return nil, errors.New("ResponseURL is missing or is not a URL")
	}
	loopback := to.Hostname() == "localhost" || net.ParseIP(to.Hostname()).IsLoopback()
	if to.Scheme != "https" && (to.Scheme != "http" || !loopback && !local) {
		return nil, errors.New("ResponseURL is neither https nor on loopback")
	}
	// The signature covers the path as it was spelt, so stop net/url respelling it.
	to.Opaque = to.RawPath
	return to, nil
}

// signedAt returns when the response URL was signed, which is when the request
// was sent, or the zero time if the URL does not say.
func signedAt(to *url.URL) time.Time {
	if to == nil {
		return time.Time{}
	}
	date, _ := time.Parse("20060102T150405Z", to.Query().Get("X-Amz-Date"))
	return date
}

// deliver PUTs the answer, retrying what may pass.
func deliver(ctx context.Context, transport http.RoundTripper, to *url.URL, body []byte) error {
	attemptTime := maxPutTime
	if deadline, ok := ctx.Deadline(); ok {
		attemptTime = min(attemptTime, time.Until(deadline)/2)
	}
	var last error
	err := wait.For{What: "the answer to be accepted", Every: putRetryPause, Limit: putRetryLimit}.Until(ctx, func(ctx context.Context) (bool, error) {
		status, err := put(ctx, transport, to, body, attemptTime)
		last = cmp.Or(err, fmt.Errorf("HTTP %d", status))
		switch {
		case status/100 == 2:
			return true, nil
		case err == nil && !mayPass(status):
			return false, last
		}
		logctx.From(ctx).Warn("retrying the answer", "error", last.Error())
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("the answer was not delivered: %w", last)
	}
	return nil
}

func mayPass(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// put uses the transport directly. Unlike an http.Client, it follows no
// redirect and keeps the URL out of its errors.
func put(ctx context.Context, transport http.RoundTripper, to *url.URL, body []byte, limit time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// No Content-Type: the URL was signed without one.
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, "", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.URL = to
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	_ = resp.Body.Close() // the status is all that matters
	return resp.StatusCode, nil
}
