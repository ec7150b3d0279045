// Package state keeps what the functions share between invocations: leases,
// which let one writer at a time edit something that AWS cannot lock; claims,
// which say what each custom resource owns; and the journal of recent writes.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Store is the state table. It is safe for concurrent use.
type Store struct{ table Table }

// Table is what DynamoDB and its twin in memory provide. Reads see every earlier write.
type Table interface {
	// Acquire gives holder the lease until expiry, unless another holds it now.
	Acquire(ctx context.Context, name, holder string, expiry time.Time) (bool, error)
	// Release ends the lease if holder still has it.
	Release(ctx context.Context, name, holder string) error

	Put(ctx context.Context, key Key, data string) error
	Remove(ctx context.Context, key Key) error
	// List returns, by name, the data of a kind's items whose names start with prefix.
	List(ctx context.Context, kind, prefix string) (map[string]string, error)
}

// New returns the store that is kept in table.
func New(table Table) *Store { return &Store{table: table} }

// InMemory returns an empty store, in place of the table.
func InMemory() *Store { return New(NewMemoryTable()) }

// Key names an item. Neither part may be empty, and the kind "lease" is taken.
type Key struct {
	// Kind is the item's pk, such as "grant".
	Kind string
	// Name is the item's sk.
	Name string
}

// ErrDamaged means that an item's data cannot be decoded.
var ErrDamaged = errors.New("is damaged")

// Items is the items of one kind, each a T stored as JSON.
type Items[T any] struct {
	Store *Store
	Kind  string
}

// List returns, by name, the items whose names start with prefix. If some are
// damaged, it returns the others with ErrDamaged.
func (i Items[T]) List(ctx context.Context, prefix string) (map[string]T, error) {
	stored, err := i.Store.table.List(ctx, i.Kind, prefix)
	items := make(map[string]T, len(stored))
	for name, data := range stored {
		if item, damaged := i.decode(name, data); damaged != nil {
			err = errors.Join(err, damaged)
		} else {
			items[name] = item
		}
	}
	return items, err
}

// Get returns one item, and whether it exists. A damaged one does.
func (i Items[T]) Get(ctx context.Context, name string) (item T, found bool, err error) {
	stored, err := i.Store.table.List(ctx, i.Kind, name)
	data, found := stored[name]
	if found {
		item, err = i.decode(name, data)
	}
	return item, found, err
}

func (i Items[T]) decode(name, data string) (item T, err error) {
	if err := json.Unmarshal([]byte(data), &item); err != nil {
		return *new(T), fmt.Errorf("state item %s %s %w: %w", i.Kind, name, ErrDamaged, err)
	}
	return item, nil
}

// Put stores an item, in place of any that had its name.
func (i Items[T]) Put(ctx context.Context, name string, item T) error {
	data, err := json.Marshal(item)
	if err != nil {
		return err
	}
	return i.Store.table.Put(ctx, Key{Kind: i.Kind, Name: name}, string(data))
}

// Remove deletes an item, if there is one.
func (i Items[T]) Remove(ctx context.Context, name string) error {
	return i.Store.table.Remove(ctx, Key{Kind: i.Kind, Name: name})
}
