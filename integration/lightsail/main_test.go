//go:build integration

// Package lightsail_test runs the state table against moto's DynamoDB, and
// pull access as separate processes.
package lightsail_test

import (
	"context"
	"crypto/rand"
	"log"
	"net/http"
	"os"
	"testing"

	"stackhand/internal/dev/rig"
	"stackhand/internal/dev/sandbox"
)

var moto http.Handler

func TestMain(m *testing.M) {
	proxy, stop, err := rig.StartMoto(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	moto = proxy
	code := m.Run()
	stop()
	os.Exit(code)
}

// newCloud returns a sandbox with an empty state table, and the table's name.
func newCloud(t testing.TB) (*sandbox.Cloud, string) {
	t.Helper()
	cloud, table := sandbox.New(), "state-"+rand.Text()
	cloud.Mount("dynamodb", moto)
	must(t, rig.CreateStateTable(t.Context(), cloud.Config(), table))
	return cloud, table
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
