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

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"stackhand/internal/rig"
	"stackhand/internal/sandbox"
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
	pk, sk := aws.String("pk"), aws.String("sk")
	_, err := dynamodb.NewFromConfig(cloud.Config()).CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName:            &table,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: pk, KeyType: "HASH"}, {AttributeName: sk, KeyType: "RANGE"}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: pk, AttributeType: "S"}, {AttributeName: sk, AttributeType: "S"}},
	})
	must(t, err)
	return cloud, table
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
