package sharedpolicy_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// tree is untyped so that it can hold what sharedpolicy has never heard of.
type tree = map[string]any

func drawValue(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 2+min(depth, 1)*2).Draw(t, "kind"); kind {
	case 0:
		return rapid.String().Draw(t, "text")
	case 1:
		return rapid.Bool().Draw(t, "truth")
	case 2:
		return rapid.SampledFrom([]json.Number{"0", "1.50", "-3", "1e3", "12345678901234567890123"}).Draw(t, "number")
	case 3:
		list := make([]any, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range list {
			list[i] = drawValue(t, depth-1)
		}
		return list
	}
	return drawTree(t, depth-1, "StringEquals", "aws:SourceIp", "<&>", "é")
}

func drawTree(t *rapid.T, depth int, keys ...string) tree {
	object := tree{}
	for _, key := range keys {
		if rapid.Bool().Draw(t, key) {
			object[key] = drawValue(t, depth)
		}
	}
	return object
}

func drawStatement(t *rapid.T) any {
	statement := drawTree(t, 2, "Condition", "NotAction", "Action", "FutureKey")
	statement["Effect"] = rapid.SampledFrom([]string{"Allow", "Deny"}).Draw(t, "effect")
	statement["Principal"] = rapid.SampledFrom([]any{"*", tree{"AWS": role}, tree{"AWS": []any{"AROAGONE", "123456789012"}, "Service": "lambda.amazonaws.com"}}).Draw(t, "principal")
	// Sids repeat, and come as close to ours as they can.
	if sid := rapid.SampledFrom([]string{"-", "", "Same", "Same", "ours", "Our"}).Draw(t, "sid"); sid != "-" {
		statement["Sid"] = sid
	}
	if rapid.Bool().Draw(t, "lookalike") {
		statement["sid"] = ours.Sid
	}
	return statement
}

func TestAddingThenRemovingLeavesAnyPolicyTheSame(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // 1 is a valid seed
	}
	rapid.Check(t, func(t *rapid.T) {
		statements := rapid.SliceOfN(rapid.Custom(drawStatement), 1, 4).Draw(t, "statements")
		policy := drawTree(t, 1, "Version", "Id", "statement", "FutureKey")
		if policy["Statement"] = statements; len(statements) == 1 && rapid.Bool().Draw(t, "single") {
			policy["Statement"] = statements[0]
		}
		text, err := json.MarshalIndent(policy, "", "  ")
		if err != nil {
			t.Fatal(err)
		}

		added := parse(t, string(text))
		added.Put(ours)
		added.DropDeleted(ours.Sid)
		removed := parse(t, added.String())
		if removed.Put(ours) || !removed.Remove(ours.Sid) {
			t.Fatalf("our statement does not stand in %s", added)
		}

		var got tree
		decoder := json.NewDecoder(strings.NewReader(removed.String()))
		decoder.UseNumber()
		if err := decoder.Decode(&got); err != nil {
			t.Fatal(err)
		}
		policy["Statement"] = statements // one statement means the same as a list of it
		if diff := cmp.Diff(policy, got); diff != "" {
			t.Fatalf("the policy changed (-before +after):\n%s", diff)
		}
	})
}
