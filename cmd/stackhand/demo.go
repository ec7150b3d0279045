package main

import (
	"context"

	"stackhand/internal/cli/demo"
)

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context, s streams) error { return demo.Run(ctx, s.out) }
