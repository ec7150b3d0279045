// Package parallel is errgroup with panics turned into errors. A panic on a
// bare goroutine would kill the process, and leave a stack waiting for an hour.
package parallel

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"stackhand/internal/base/logctx"
)

// Group runs tasks concurrently. The first error cancels the others.
type Group struct {
	ctx   context.Context
	tasks *errgroup.Group
}

// NewGroup returns a group that runs at most limit tasks at a time.
func NewGroup(ctx context.Context, limit int) *Group {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(limit)
	return &Group{ctx: ctx, tasks: tasks}
}

// Go starts task, blocking while the group is at its limit.
func (g *Group) Go(task func(context.Context) error) {
	g.tasks.Go(func() error { return Recovering(g.ctx, task) })
}

// Stopped reports whether a task has failed or the context has ended.
func (g *Group) Stopped() bool { return g.ctx.Err() != nil }

// Wait returns the first error once every task has ended.
func (g *Group) Wait() error { return g.tasks.Wait() }

// Do runs all tasks at once and returns the first error.
func Do(ctx context.Context, tasks ...func(context.Context) error) error {
	g := NewGroup(ctx, len(tasks))
	for _, task := range tasks {
		g.Go(task)
	}
	return g.Wait()
}

// All runs all tasks at once, each to its end, and returns all the errors.
func All(ctx context.Context, tasks ...func(context.Context) error) error {
	return Each(ctx, len(tasks), tasks, func(ctx context.Context, task func(context.Context) error) error { return task(ctx) })
}

// Each runs do on every item, at most limit at a time, and returns all the
// errors. One item's failure neither hides another's nor cuts its work short.
func Each[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	failures := make([]error, len(items))
	g := NewGroup(ctx, limit)
	for i, item := range items {
		g.Go(func(ctx context.Context) error {
			failures[i] = Recovering(ctx, func(ctx context.Context) error { return do(ctx, item) })
			return nil
		})
	}
	return errors.Join(g.Wait(), errors.Join(failures...))
}

// Recovering runs task on this goroutine and returns its panic as an error.
func Recovering(ctx context.Context, task func(context.Context) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			logctx.From(ctx).Error("panic", "trace", string(debug.Stack()))
			err = fmt.Errorf("internal error (panic): %v", p)
		}
	}()
	return task(ctx)
}
