package main

import (
	"context"
	"time"

	"stackhand/internal/cli/credentials"
	"stackhand/internal/cli/whoami"
)

type whoamiCommand struct {
	credentials.Flags `embed:""`

	Timeout time.Duration `default:"30s" help:"How long to wait for credentials and for STS."`
}

func (c *whoamiCommand) Run(ctx context.Context, s streams) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	return whoami.Report(ctx, c.Flags, s.out, s.err)
}
