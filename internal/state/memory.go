package state

import (
	"context"
	"strings"
	"sync"
	"time"
)

// memoryTable is the table's twin. Like it, it does nothing once the context has ended.
type memoryTable struct {
	mu     sync.Mutex
	leases map[string]holding
	items  map[Key]string
}

// NewMemoryTable returns an empty Table.
func NewMemoryTable() Table {
	return &memoryTable{leases: map[string]holding{}, items: map[Key]string{}}
}

type holding struct {
	holder string
	expiry time.Time
}

func (t *memoryTable) locked(ctx context.Context, do func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
	return nil
}

func (t *memoryTable) Acquire(ctx context.Context, name, holder string, expiry time.Time) (won bool, err error) {
	err = t.locked(ctx, func() {
		current := t.leases[name]
		if won = current.holder == holder || current.expiry.Before(time.Now()); won {
			t.leases[name] = holding{holder: holder, expiry: expiry}
		}
	})
	return won, err
}

func (t *memoryTable) Release(ctx context.Context, name, holder string) error {
	return t.locked(ctx, func() {
		if t.leases[name].holder == holder {
			delete(t.leases, name)
		}
	})
}

func (t *memoryTable) Put(ctx context.Context, key Key, data string) error {
	return t.locked(ctx, func() { t.items[key] = data })
}

func (t *memoryTable) Remove(ctx context.Context, key Key) error {
	return t.locked(ctx, func() { delete(t.items, key) })
}

func (t *memoryTable) List(ctx context.Context, kind, prefix string) (map[string]string, error) {
	items := map[string]string{}
	err := t.locked(ctx, func() {
		for key, data := range t.items {
			if key.Kind == kind && strings.HasPrefix(key.Name, prefix) {
				items[key.Name] = data
			}
		}
	})
	return items, err
}
