// Package dynamotable is the state table in DynamoDB. It is apart from package
// state so that only the functions that open the table link DynamoDB's client.
package dynamotable

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/state"
)

const leaseKind = "lease"

// Open returns a function's store: the table of that name (STATE_TABLE), or
// memory if local is set, as it is under sam local invoke.
func Open(cfg aws.Config, name string, local bool) *state.Store {
	if local {
		return state.InMemory()
	}
	return state.New(table{api: dynamodb.NewFromConfig(awscall.Configure(cfg)), name: name})
}

type dynamoAPI interface {
	dynamodb.QueryAPIClient
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	DeleteItem(context.Context, *dynamodb.DeleteItemInput, ...func(*dynamodb.Options)) (*dynamodb.DeleteItemOutput, error)
}

// table stores an item as {pk, sk, data}, and a lease as
// {pk: "lease", sk, holder, expires}, with expires in Unix milliseconds.
type table struct {
	api  dynamoAPI
	name string
}

type attributes = map[string]types.AttributeValue

func (t table) Acquire(ctx context.Context, name, holder string, expiry time.Time) (bool, error) {
	item := keyOf(state.Key{Kind: leaseKind, Name: name})
	item["holder"], item["expires"] = text(holder), instant(expiry)
	_, err := t.api.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &t.name,
		Item:      item,
		// The holder may be this one if the SDK is retrying a write whose reply was lost.
		ConditionExpression:       aws.String("attribute_not_exists(pk) OR expires < :now OR holder = :holder"),
		ExpressionAttributeValues: attributes{":now": instant(time.Now()), ":holder": text(holder)},
	})
	if heldByAnother(err) {
		return false, nil
	}
	return err == nil, t.explain(err)
}

func (t table) Release(ctx context.Context, name, holder string) error {
	_, err := t.api.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName:                 &t.name,
		Key:                       keyOf(state.Key{Kind: leaseKind, Name: name}),
		ConditionExpression:       aws.String("holder = :holder"),
		ExpressionAttributeValues: attributes{":holder": text(holder)},
	})
	if heldByAnother(err) {
		return nil
	}
	return t.explain(err)
}

func (t table) Put(ctx context.Context, key state.Key, data string) error {
	item := keyOf(key)
	item["data"] = text(data)
	_, err := t.api.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.name, Item: item})
	return t.explain(err)
}

func (t table) Remove(ctx context.Context, key state.Key) error {
	_, err := t.api.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &t.name, Key: keyOf(key)})
	return t.explain(err)
}

func (t table) List(ctx context.Context, kind, prefix string) (map[string]string, error) {
	condition, values := "pk = :kind", attributes{":kind": text(kind)}
	if prefix != "" { // DynamoDB refuses an empty one
		condition, values[":prefix"] = condition+" AND begins_with(sk, :prefix)", text(prefix)
	}
	items := map[string]string{}
	pages := dynamodb.NewQueryPaginator(t.api, &dynamodb.QueryInput{
		TableName:                 &t.name,
		KeyConditionExpression:    &condition,
		ExpressionAttributeValues: values,
		ConsistentRead:            aws.Bool(true),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, t.explain(err)
		}
		for _, item := range page.Items {
			items[textOf(item["sk"])] = textOf(item["data"])
		}
	}
	return items, nil
}

func (t table) explain(err error) error {
	if err != nil && t.name == "" {
		return errors.New("the function has no state table: set its variable STATE_TABLE")
	}
	return awscall.Explain(err, "table "+t.name)
}

func heldByAnother(err error) bool {
	_, ok := errors.AsType[*types.ConditionalCheckFailedException](err)
	return ok
}

func keyOf(k state.Key) attributes { return attributes{"pk": text(k.Kind), "sk": text(k.Name)} }

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func instant(t time.Time) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(t.UnixMilli(), 10)}
}

func textOf(value types.AttributeValue) string {
	if s, ok := value.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}
