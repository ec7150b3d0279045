package jsondoc_test

import (
	"encoding/json"
	"testing"

	"stackhand/internal/base/jsondoc"
)

func TestAListIsReadFromOneValueOrMany(t *testing.T) {
	for given, want := range map[string]string{
		` "a<b" `:     `["a<b"]`,
		`{"a": [1]}`:  `[{"a":[1]}]`,
		` ["a", "b"]`: `["a","b"]`,
		`[]`:          `[]`,
		`null`:        `null`,
	} {
		var list jsondoc.List[json.RawMessage]
		err := json.Unmarshal([]byte(given), &list)
		if got := string(jsondoc.Compact(list)); err != nil || got != want {
			t.Errorf("%s reads as %s (%v), want %s", given, got, err, want)
		}
	}
}
