package ecrautodelete

import (
	"context"
	"math/rand/v2"
	"time"

	"stackhand/internal/base/awscall"
)

// The pause between reads starts at firstPause and drifts to usualPause. A
// throttled read doubles it, up to longestPause, which is still shorter than
// the time between two of CloudFormation's tries in a cleanup.
const (
	firstPause   = 2 * time.Second
	usualPause   = 5 * time.Second
	longestPause = time.Minute
)

// poller paces repeated reads of a stack's records. The whole account shares
// CloudFormation's rate limit, so under throttling it gives way to other requests.
type poller struct{ pause time.Duration }

func (p *poller) rest(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(p.pause/2 + rand.N(p.pause/2)): // so that many pollers spread out
		return nil
	}
}

// poll calls do until it ends in anything but a passing fault.
func (p *poller) poll(ctx context.Context, do func(context.Context) error) error {
	err := do(awscall.Once(ctx))
	for awscall.Passing(err) {
		p.pause = min(2*p.pause, longestPause)
		if err = p.rest(ctx); err == nil {
			err = do(awscall.Once(ctx))
		}
	}
	p.pause += (usualPause - p.pause) / 10
	return err
}
