// Package taskfile reads a task definition from a file, in the forms that
// people keep one in. What it cannot read for certain, it refuses or reports.
package taskfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"stackhand/internal/ecs/taskaccess"
)

// MaxBytes is sixteen times what ECS accepts.
const MaxBytes = 1 << 20

// ErrTooLarge means that the input is over MaxBytes.
var ErrTooLarge = errors.New("the input is over 1 MiB, which no task definition is")

// File is a task definition as a file gives it. Its values may still hold
// placeholders, which Placeholders finds.
type File struct {
	taskaccess.Definition
	// Bare is set for an array of containers, which has no roles or volumes.
	Bare bool
	// Warnings names the keys that ECS does not know, and doubtful fillings.
	Warnings []string
	// Problems names the lists and objects that placeholders stand for, and the names that cannot be real.
	Problems []string

	masks map[string]mask
}

// Read takes a RegisterTaskDefinition input, a DescribeTaskDefinition output
// or an array of container definitions, as JSON or YAML.
func Read(r io.Reader, values Values) (File, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(raw) > MaxBytes {
		return File{}, ErrTooLarge
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return File{}, err
	}
	tree, hidden, err := parse(text)
	if err != nil {
		return File{}, diagnose(text, err)
	}
	file, err := decode(tree, &decoder{filler: newFiller(text, values), hidden: hidden})
	if errors.Is(err, errNoContainers) {
		err = diagnose(text, err) // YAML makes something of almost any text
	}
	return file, err
}

func decode(tree any, d *decoder) (File, error) {
	file := File{masks: d.left}
	if containers, ok := tree.([]any); ok {
		file.Bare, tree = true, map[string]any{"containerDefinitions": containers}
	}
	top, _ := tree.(map[string]any)
	for key, value := range top {
		if inner, ok := value.(map[string]any); ok && sameKey(key, "TaskDefinition") && !isTemplate(inner) {
			top = inner
		}
	}
	d.value(place{}, top, reflect.ValueOf(&file.Definition).Elem())
	if err := errors.Join(errors.Join(d.errs...), file.Check()); err != nil {
		return file, err
	}
	for _, g := range d.gaps {
		if g.matters(file.Definition) {
			file.Problems = append(file.Problems, g.explain(file))
		}
	}
	switch noImage := slices.IndexFunc(file.ContainerDefinitions, func(c taskaccess.Container) bool { return c.Image == "" }); {
	case len(file.ContainerDefinitions) == 0 && isTemplate(top):
		return file, errTemplate
	case len(file.ContainerDefinitions) == 0 && len(file.Problems) == 0:
		return file, errNoContainers
	case noImage >= 0:
		return file, fmt.Errorf("container %d has no image, so it is not a container definition", noImage+1)
	}

	unknown := map[string]bool{}
	unknownKeys(unknown, "", top, reflect.TypeFor[types.TaskDefinition]())
	for _, path := range slices.Sorted(maps.Keys(unknown)) {
		if _, known := field(reflect.TypeFor[ecs.RegisterTaskDefinitionInput](), path); !known {
			file.Warnings = append(file.Warnings, fmt.Sprintf("ignored %q, which is not a key of a task definition", d.hidden.restore(path)))
		}
	}
	file.Warnings = append(file.Warnings, d.notes()...)
	return file, nil
}

// unknownKeys holds a tree against the SDK's type, since a misspelt key would
// otherwise just lose its grants.
func unknownKeys(found map[string]bool, path string, tree any, t reflect.Type) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			unknownKeys(found, path, item, t)
		}
	case map[string]any:
		for key, value := range tree {
			if f, known := field(t, key); known {
				unknownKeys(found, path+key+".", value, f.Type)
			} else {
				found[path+key] = true
			}
		}
	}
}

// field returns the field of a struct that a key names.
func field(t reflect.Type, key string) (reflect.StructField, bool) {
	for f := range t.Fields() {
		if name, tagged := f.Tag.Lookup("json"); tagged && sameKey(key, name) || !tagged && sameKey(key, f.Name) {
			return f, true
		}
	}
	return reflect.StructField{}, false
}

// sameKey takes camelCase, PascalCase and snake_case alike.
func sameKey(key, field string) bool {
	return strings.EqualFold(strings.ReplaceAll(key, "_", ""), field)
}
