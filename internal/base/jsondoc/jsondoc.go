// Package jsondoc has the two habits of AWS's JSON documents that
// encoding/json lacks: a lone value stands for a list, and size counts.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"slices"
)

// List is written as a list, and also read from a lone value.
type List[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (l *List[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(l))
}

// Compact encodes without spending six bytes on each <, > and &. The value
// must be made of strings and parsed JSON, which cannot fail to encode.
func Compact(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}
