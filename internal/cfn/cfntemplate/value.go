package cfntemplate

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Kind says which of a Value's fields holds it.
type Kind int

// The kinds of Value. The zero Value is Absent.
const (
	Absent Kind = iota
	Unknown
	Scalar
	List
	Map
)

// Value is a piece of a template, before or after evaluation. Scalars are
// text, as CloudFormation treats them, and !Tags are in their long form.
type Value struct {
	Kind Kind
	Text string
	List []Value
	Map  map[string]Value

	// ambiguous marks an unquoted scalar such as yes or 010, which YAML 1.1
	// may hand to CloudFormation as true or 8.
	ambiguous bool
}

var unknown = Value{Kind: Unknown}

// Text returns a scalar.
func Text(text string) Value { return Value{Kind: Scalar, Text: text} }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{':
		v.Kind = Map
		return json.Unmarshal(data, &v.Map)
	case '[':
		v.Kind = List
		return json.Unmarshal(data, &v.List)
	case '"':
		v.Kind = Scalar
		return json.Unmarshal(data, &v.Text)
	case 'n':
		return nil
	default:
		*v = unquoted(string(data))
		return nil
	}
}

// MarshalJSON writes scalars as strings, as in a custom resource's request.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.Kind {
	case Absent:
		return []byte("null"), nil
	case Scalar:
		return json.Marshal(v.Text)
	case List:
		return json.Marshal(append([]Value{}, v.List...))
	case Map:
		return json.Marshal(v.Map)
	default:
		return nil, errors.New("a value cannot be evaluated")
	}
}

var (
	canonical = regexp.MustCompile(`^(true|false|0|-?[1-9][0-9]*)$`)
	retyped   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|[-+]?[0-9.][0-9a-fxo_.:+-]*)$`)
)

func unquoted(text string) Value {
	return Value{Kind: Scalar, Text: text, ambiguous: retyped.MatchString(text) && !canonical.MatchString(text)}
}

// converted remembers anchors, so that aliases cannot multiply the work or loop.
type converted map[*yaml.Node]Value

func (seen converted) fromYAML(node *yaml.Node) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if value, ok := seen[node]; ok {
		return value
	}
	if node.Anchor == "" {
		return seen.tagged(node)
	}
	seen[node] = unknown
	seen[node] = seen.tagged(node)
	return seen[node]
}

func (seen converted) tagged(node *yaml.Node) Value {
	value := seen.untagged(node)
	name, isTag := strings.CutPrefix(node.Tag, "!")
	if !isTag || strings.HasPrefix(name, "!") {
		return value
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	return Value{Kind: Map, Map: map[string]Value{name: value}}
}

func (seen converted) untagged(node *yaml.Node) Value {
	switch {
	case node.Kind == yaml.SequenceNode:
		list := Value{Kind: List}
		for _, item := range node.Content {
			list.List = append(list.List, seen.fromYAML(item))
		}
		return list
	case node.Kind == yaml.MappingNode:
		return seen.mapping(node)
	case node.Tag == "!!null":
		return Value{}
	case node.Style == 0:
		return unquoted(node.Value)
	default:
		return Text(node.Value)
	}
}

func (seen converted) mapping(node *yaml.Node) Value {
	entries := map[string]Value{}
	var merged []Value
	for i := 0; i < len(node.Content); i += 2 {
		key, value := seen.fromYAML(node.Content[i]).Text, seen.fromYAML(node.Content[i+1])
		_, repeated := entries[key]
		switch {
		case node.Content[i].Tag == "!!merge":
			merged = append(append(merged, value), value.List...)
		case repeated:
			entries[key] = unknown // which one CloudFormation takes is not documented
		default:
			entries[key] = value
		}
	}
	for _, source := range merged {
		for key, value := range source.Map {
			if _, ok := entries[key]; !ok {
				entries[key] = value
			}
		}
	}
	return Value{Kind: Map, Map: entries}
}

func parseValue(body string) (Value, error) {
	var root Value
	// JSON is almost YAML, but for escapes such as surrogate pairs.
	if json.Unmarshal([]byte(body), &root) == nil {
		return root, nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(body), &document); err != nil {
		return unknown, fmt.Errorf("the template is neither JSON nor YAML: %w", err)
	}
	if len(document.Content) == 0 {
		return Value{}, nil
	}
	return converted{}.fromYAML(document.Content[0]), nil
}
