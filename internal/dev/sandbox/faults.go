package sandbox

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// Interceptor sees a call before it is served. It may block, change the
// sandbox, or return an *Error to refuse the call. Calls arrive concurrently.
type Interceptor func(ctx context.Context, call Call) error

// Intercept applies intercept to the calls whose action starts with prefix,
// until the returned function is called.
func (c *Cloud) Intercept(prefix string, intercept Interceptor) (stop func()) {
	filtered := Interceptor(func(ctx context.Context, call Call) error {
		if !strings.HasPrefix(call.Action, prefix) {
			return nil
		}
		return intercept(ctx, call)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interceptors = append(slices.Clip(c.interceptors), &filtered)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.interceptors = slices.DeleteFunc(slices.Clone(c.interceptors), func(i *Interceptor) bool { return i == &filtered })
	}
}

// Deny refuses calls as IAM would.
func (c *Cloud) Deny(prefix string) (stop func()) {
	return c.Intercept(prefix, func(_ context.Context, call Call) error {
		if call.query != nil {
			return refuse("AccessDenied", "not authorized")
		}
		return refuse("AccessDeniedException", "not authorized")
	})
}

// Hang leaves calls without a reply.
func (c *Cloud) Hang(prefix string) (stop func()) {
	return c.Intercept(prefix, func(ctx context.Context, _ Call) error {
		<-ctx.Done()
		return ctx.Err()
	})
}

// Throttle admits perSecond calls a second, and up to a second's worth at once.
func (c *Cloud) Throttle(prefix string, perSecond int) (stop func()) {
	limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	return c.Intercept(prefix, func(context.Context, Call) error {
		if limiter.Allow() {
			return nil
		}
		return refuse("ThrottlingException", "Rate exceeded")
	})
}

// Calls counts the calls so far whose action starts with prefix, refused or not.
func (c *Cloud) Calls(prefix string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := 0
	for action, n := range c.calls {
		if strings.HasPrefix(action, prefix) {
			total += n
		}
	}
	return total
}
