// Package awscall sets how every AWS call is retried, timed out and explained.
//
// A fault is passing (throttling, a 5xx, a dropped or slow reply) or lasting
// (denied, invalid). A lasting one is never retried. How long a passing one is
// depends on the call's context: see Patiently and Once.
package awscall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

const (
	// defaultFaults suits a person at a terminal. Throttling does not count.
	defaultFaults = 6
	// The backoff grows in steps rather than doubling: with many calls in
	// flight, one unlucky call would otherwise idle long after the rest.
	backoffStep = 100 * time.Millisecond
	maxBackoff  = 2 * time.Second

	maxAttemptTime = 20 * time.Second
)

// Configure returns cfg with our retry and timeout policy. By default a
// throttled call backs off for as long as its context lasts, other passing
// faults get a few attempts, and an attempt with no reply is abandoned.
func Configure(cfg aws.Config) aws.Config {
	cfg.RetryMaxAttempts = 0
	cfg.Retryer = func() aws.Retryer {
		standard := retry.NewStandard(func(o *retry.StandardOptions) {
			// The default quota runs out under sustained throttling.
			o.RateLimiter = ratelimit.None
		})
		return unlimitedRetryer{standard}
	}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		const callID, attemptID = "stackhand.Call", "stackhand.Attempt"
		if _, configured := stack.Finalize.Get(callID); configured {
			return nil
		}
		c, retries := &call{}, new(retry.Attempt).ID()
		return errors.Join(
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc(callID, c.whole), retries, middleware.Before),
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc(attemptID, c.attempt), retries, middleware.After),
		)
	})
	return cfg
}

// patience is how the calls under one context are retried.
type patience struct {
	endless, once bool
	attemptTime   time.Duration
}

type patienceKey struct{}

func patienceOf(ctx context.Context) patience {
	if p, ok := ctx.Value(patienceKey{}).(patience); ok {
		return p
	}
	return patience{attemptTime: maxAttemptTime}
}

// Patiently retries passing faults for as long as the context lasts. budget is
// about how long that is: the wait for one reply leaves time for another attempt.
func Patiently(ctx context.Context, budget time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience{endless: true, attemptTime: min(budget/2, maxAttemptTime)})
}

// Once makes a single attempt at each call. It is for a write that rests on an
// earlier read, which may be out of date by the second attempt.
func Once(ctx context.Context) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience{once: true, attemptTime: patienceOf(ctx).attemptTime})
}

// Backoff returns the pause after so many attempts.
func Backoff(attempts int) time.Duration {
	return time.Millisecond + rand.N(min(time.Duration(attempts+1)*backoffStep, maxBackoff))
}

// Redo calls do until it ends in anything but a passing fault. If the context
// ends first, the error wraps both the context's and the last fault.
func Redo(ctx context.Context, do func(context.Context) error) error {
	for attempts := 1; ; attempts++ {
		err := do(ctx)
		if !Passing(err) || attempts >= defaultFaults && !patienceOf(ctx).endless {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(Backoff(attempts)):
		}
	}
}

type unlimitedRetryer struct{ aws.RetryerV2 }

// MaxAttempts is unlimited; call.attempt ends the attempts instead.
func (unlimitedRetryer) MaxAttempts() int { return 0 }

func (unlimitedRetryer) RetryDelay(attempt int, _ error) (time.Duration, error) {
	return Backoff(attempt), nil
}

// call follows the attempts at one call.
type call struct {
	faults    int
	lastFault error
}

// whole says what a call was waiting out when its time ended.
func (c *call) whole(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err != nil && ctx.Err() != nil && c.lastFault != nil {
		err = fmt.Errorf("%w, after %w", ctx.Err(), c.lastFault)
	}
	return out, metadata, err
}

func (c *call) attempt(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	p := patienceOf(ctx)
	attempt, cancel := context.WithTimeout(ctx, p.attemptTime)
	defer cancel()
	out, metadata, err := next.HandleFinalize(attempt, in)
	if err == nil || ctx.Err() != nil {
		return out, metadata, err
	}
	if attempt.Err() != nil {
		// Not wrapped: this deadline is not the caller's.
		err = fmt.Errorf("no reply within %s", p.attemptTime.Round(time.Millisecond))
	} else if !mayPass(err) {
		return out, metadata, err
	}
	if c.lastFault = err; !retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		c.faults++
	}
	return out, metadata, passingError{error: err, retry: !p.once && (p.endless || c.faults < defaultFaults)}
}

// mayPass adds two faults to those that the SDK retries: a reply that breaks
// off, and IAM's refusal of a change while it is making another to the same role.
func mayPass(err error) bool {
	return retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() ||
		errors.Is(err, io.ErrUnexpectedEOF) || Code(err) == "ConcurrentModification"
}
