// Package state keeps what the functions share between invocations: leases,
// which let one writer at a time edit something that AWS cannot lock, and
// records, which say what each custom resource owns.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"stackhand/internal/base/awscall"
)

// Store holds leases and records. It is safe for concurrent use.
type Store struct{ table table }

// table is what DynamoDB and its twin each provide. Reads see every earlier write.
type table interface {
	// claim gives holder the lease until expiry, unless another holds it now.
	claim(ctx context.Context, name, holder string, expiry time.Time) (bool, error)
	// release ends the lease if holder still has it.
	release(ctx context.Context, name, holder string) error

	put(ctx context.Context, key Key, data string) error
	remove(ctx context.Context, key Key) error
	list(ctx context.Context, kind, prefix string) (map[string]string, error)
}

// New returns a function's store: the DynamoDB table of that name (STATE_TABLE),
// or memory if local is set, as it is under sam local invoke.
func New(cfg aws.Config, tableName string, local bool) *Store {
	if local {
		return InMemory()
	}
	return &Store{table: dynamoTable{api: dynamodb.NewFromConfig(awscall.Configure(cfg)), name: tableName}}
}

// InMemory returns an empty store. Tests and the demo share one among their
// functions, in place of the table.
func InMemory() *Store {
	return &Store{table: &memoryTable{leases: map[string]claim{}, records: map[Key]string{}}}
}

// Key names a record. Neither part may be empty, and the kind "lease" is taken.
type Key struct {
	// Kind is the item's pk, such as "grant".
	Kind string
	// Name is the item's sk.
	Name string
}

// Put stores record as JSON, in place of any that the key had.
func (s *Store) Put(ctx context.Context, key Key, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return s.table.put(ctx, key, string(data))
}

// Delete removes a record, if there is one.
func (s *Store) Delete(ctx context.Context, key Key) error { return s.table.remove(ctx, key) }

// List returns, by name, the records of a kind whose names start with prefix.
func List[T any](ctx context.Context, s *Store, kind, prefix string) (map[string]T, error) {
	items, err := s.table.list(ctx, kind, prefix)
	if err != nil {
		return nil, err
	}
	records := make(map[string]T, len(items))
	for name, data := range items {
		var record T
		if err := json.Unmarshal([]byte(data), &record); err != nil {
			return nil, fmt.Errorf("state item %s %s is damaged: %w", kind, name, err)
		}
		records[name] = record
	}
	return records, nil
}

// Get returns one record, and whether it exists.
func Get[T any](ctx context.Context, s *Store, key Key) (T, bool, error) {
	records, err := List[T](ctx, s, key.Kind, key.Name)
	record, found := records[key.Name]
	return record, found, err
}
