// Package logctx carries a request's logger in its context, so that every line
// names the stack, logical id and request it belongs to.
package logctx

import (
	"context"
	"log/slog"
)

type key struct{}

// With returns a context whose logger is log.
func With(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, key{}, log)
}

// From returns the context's logger, or one that discards.
func From(ctx context.Context) *slog.Logger {
	if log, ok := ctx.Value(key{}).(*slog.Logger); ok {
		return log
	}
	return slog.New(slog.DiscardHandler)
}
