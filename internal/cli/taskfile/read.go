// Package taskfile reads a task definition from a file, in the forms that
// people keep one in. What it cannot read for certain, it refuses.
package taskfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"stackhand/internal/ecs/taskaccess"
)

// MaxBytes is sixteen times what ECS accepts.
const MaxBytes = 1 << 20

// ErrTooLarge means that the input is over MaxBytes.
var ErrTooLarge = errors.New("the input is over 1 MiB, which no task definition is")

// File is a task definition as a file gives it.
type File struct {
	taskaccess.Definition
	// Bare is set for an array of containers, which has no roles or volumes.
	Bare bool
	// Warnings names the keys that ECS does not know.
	Warnings []string
}

// Read takes a RegisterTaskDefinition input, a DescribeTaskDefinition output
// or an array of container definitions, as JSON or YAML.
func Read(r io.Reader) (File, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(raw) > MaxBytes {
		return File{}, ErrTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil {
		return File{}, err
	}
	tree, err := parse(text)
	if err != nil {
		return File{}, err
	}
	file, err := decode(tree)
	if err == nil {
		err = checkNames(file.Definition)
	}
	return file, err
}

// parse does not leave JSON to YAML, which would take broken JSON for something
// else: a comment for part of a key, say.
func parse(text []byte) (any, error) {
	if start := bytes.TrimSpace(text); !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("[")) {
		return parseYAML(text)
	}
	var tree any
	err := json.Unmarshal(text, &tree)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s: not valid JSON: %w", position(text[:syntax.Offset]), explainSyntax(text, syntax))
	}
	return tree, err
}

func position(before []byte) string {
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, column)
}

func explainSyntax(text []byte, syntax *json.SyntaxError) error {
	rest := text[max(syntax.Offset-2, 0):]
	if at := placeholder().FindIndex(rest[:min(len(rest), 80)]); at != nil && at[0] <= 1 {
		return fmt.Errorf("%q is %w", rest[at[0]:at[1]], errPlaceholder)
	}
	return syntax
}

func parseYAML(text []byte) (any, error) {
	var tree any
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		var next any
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return tree, nil
		}
		if err == nil {
			err = asWritten(&node)
		}
		if err == nil {
			err = node.Decode(&next)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("not valid JSON or YAML: %w", err)
		case next != nil && tree != nil:
			return nil, errors.New("there is more than one YAML document: pass one task definition at a time")
		case next != nil:
			tree = next
		}
	}
}

// maxKeys bounds the decoder's search for repeated keys, which is quadratic.
const maxKeys = 2000

// asWritten keeps a name such as 010 or 2024-01-01 from becoming a number or
// a date, and !Ref X from becoming the name X.
func asWritten(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: a mapping has over %d keys, which no task definition has", n.Line, maxKeys)
	}
	for _, child := range n.Content {
		if err := asWritten(child); err != nil {
			return err
		}
	}
	switch custom := len(n.Tag) > 1 && n.Tag[1] != '!'; {
	case custom:
		name := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.Tag}
		*n = yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{name, name}}
	case n.Kind == yaml.ScalarNode && n.Tag != "!!null" && n.Tag != "!!merge":
		n.Tag = "!!str"
	}
	return nil
}
