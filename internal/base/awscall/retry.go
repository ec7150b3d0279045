// Package awscall sets how every AWS call is retried, timed out and explained.
package awscall

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

const (
	// maxFaults bounds a call's attempts that fail for any reason but throttling.
	maxFaults = 6
	// The backoff grows in steps rather than doubling: with many calls in
	// flight, one unlucky call would otherwise idle long after the rest.
	backoffStep = 100 * time.Millisecond
	maxBackoff  = 3 * time.Second

	maxAttemptTime = 20 * time.Second
)

// Configure returns cfg with our retry and timeout policy: a throttled call
// backs off for as long as its context lasts, other passing faults get a few
// attempts, and an attempt with no reply is abandoned.
func Configure(cfg aws.Config) aws.Config {
	cfg.RetryMaxAttempts = 0
	cfg.Retryer = func() aws.Retryer {
		standard := retry.NewStandard(func(o *retry.StandardOptions) {
			// The default quota runs out under sustained throttling.
			o.RateLimiter = ratelimit.None
		})
		return patientRetryer{standard}
	}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		if _, configured := stack.Finalize.Get(attemptTimeout.ID()); configured {
			return nil
		}
		return errors.Join(
			stack.Finalize.Insert(limitFaults(), new(retry.Attempt).ID(), middleware.After),
			stack.Finalize.Add(attemptTimeout, middleware.After),
		)
	})
	return cfg
}

type patientRetryer struct{ aws.RetryerV2 }

// MaxAttempts is unlimited; limitFaults ends the attempts instead.
func (patientRetryer) MaxAttempts() int { return 0 }

func (patientRetryer) RetryDelay(attempt int, _ error) (time.Duration, error) {
	return rand.N(min(time.Duration(attempt+1)*backoffStep, maxBackoff)), nil
}

// limitFaults counts for one call. The retryer's own count includes throttled
// attempts, after a few of which a single passing fault would be final.
func limitFaults() middleware.FinalizeMiddleware {
	faults := 0
	return middleware.FinalizeMiddlewareFunc("stackhand.LimitFaults",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleFinalize(ctx, in)
			if err != nil && !Throttled(err) {
				faults++
			}
			if err != nil && faults >= maxFaults {
				err = finalError{err}
			}
			return out, metadata, err
		})
}

type finalError struct{ error }

func (e finalError) Unwrap() error      { return e.error }
func (finalError) RetryableError() bool { return false }

// Throttled reports whether AWS refused a call because of its rate.
func Throttled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

type attemptTimeKey struct{}

// WithBudget shortens the wait for each reply to suit an invocation that has
// only budget to work in, so that a hung call fails before the budget ends.
func WithBudget(ctx context.Context, budget time.Duration) context.Context {
	return context.WithValue(ctx, attemptTimeKey{}, min(budget/2, maxAttemptTime))
}

var attemptTimeout = middleware.FinalizeMiddlewareFunc("stackhand.AttemptTimeout",
	func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		limit, ok := ctx.Value(attemptTimeKey{}).(time.Duration)
		if !ok {
			limit = maxAttemptTime
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		out, metadata, err := next.HandleFinalize(attempt, in)
		if err != nil && attempt.Err() != nil && ctx.Err() == nil {
			deadline, bounded := ctx.Deadline()
			err = noReplyError{after: limit, timeForAnother: !bounded || time.Until(deadline) > limit+maxBackoff}
		}
		return out, metadata, err
	})

// noReplyError does not wrap the context's error: a hung call is a failure,
// whereas running out of time is a reason to hop.
type noReplyError struct {
	after          time.Duration
	timeForAnother bool
}

func (e noReplyError) Error() string {
	return fmt.Sprintf("no reply within %s", e.after.Round(time.Millisecond))
}

func (e noReplyError) RetryableError() bool { return e.timeForAnother }
