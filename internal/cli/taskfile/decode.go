package taskfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/go-viper/mapstructure/v2"

	"stackhand/internal/ecs/taskaccess"
)

var errNoContainers = errors.New("found no containers: expected a RegisterTaskDefinition input, a DescribeTaskDefinition output, or an array of container definitions")

// sameKey takes camelCase, PascalCase and snake_case alike.
func sameKey(key, field string) bool {
	return strings.EqualFold(strings.ReplaceAll(key, "_", ""), field)
}

func decode(tree any) (File, error) {
	var file File
	if containers, ok := tree.([]any); ok {
		file.Bare, tree = true, map[string]any{"containerDefinitions": containers}
	}
	top, _ := tree.(map[string]any)
	for key, value := range top {
		if inner, ok := value.(map[string]any); ok && sameKey(key, "TaskDefinition") {
			top = inner
		}
	}

	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:     &file.Definition,
		TagName:    "json",
		MatchName:  sameKey,
		DecodeHook: readValue,
	})
	if err == nil {
		err = decoder.Decode(top)
	}
	if list := errors.Unwrap(err); list != nil {
		err = list // without mapstructure's preamble
	}
	if err != nil {
		return file, err
	}
	if len(file.ContainerDefinitions) == 0 {
		return file, errNoContainers
	}
	if i := slices.IndexFunc(file.ContainerDefinitions, func(c taskaccess.Container) bool { return c.Image == "" }); i >= 0 {
		return file, fmt.Errorf("container %d has no image, so it is not a container definition", i+1)
	}

	unknown := map[string]bool{}
	unknownKeys(unknown, "", top, reflect.TypeFor[types.TaskDefinition]())
	for _, path := range slices.Sorted(maps.Keys(unknown)) {
		if _, known := field(reflect.TypeFor[ecs.RegisterTaskDefinitionInput](), path); !known {
			file.Warnings = append(file.Warnings, fmt.Sprintf("ignored %q, which is not a key of a task definition", path))
		}
	}
	return file, nil
}

// readValue sees only the values that bear on permissions. Its errors never
// quote one, in case a secret has strayed there.
func readValue(_, to reflect.Type, value any) (any, error) {
	switch v := value.(type) {
	case map[string]any:
		return value, checkObject(v, to)
	case []any, nil:
		return value, nil
	}
	text := fmt.Sprint(value)
	if number, ok := value.(float64); ok {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if to.Kind() == reflect.String {
		return strings.TrimSpace(text), nil
	}
	if found := placeholder().FindString(text); found != "" {
		return nil, fmt.Errorf("holds %q, %w", found, errPlaceholder)
	}
	if to.Kind() != reflect.Bool {
		return value, nil
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on": // the AWS CLI reads YAML 1.1
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return nil, errors.New("must be true or false")
}

func checkObject(object map[string]any, to reflect.Type) error {
	spellings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if key == "Ref" || strings.HasPrefix(key, "Fn::") || strings.HasPrefix(key, "!") {
			return fmt.Errorf("uses CloudFormation's %q, which only a deployment can resolve: write its value, or pass the registered revision's ARN", key)
		}
		if f, known := field(to, key); known {
			if other, twice := spellings[f.Name]; twice {
				return fmt.Errorf("has both %q and %q", other, key)
			}
			spellings[f.Name] = key
		}
	}
	return nil
}

// unknownKeys holds a tree against the SDK's type, since a misspelt key would
// otherwise just lose its grants.
func unknownKeys(found map[string]bool, path string, tree any, t reflect.Type) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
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
			} else if t.Kind() == reflect.Struct {
				found[path+key] = true
			}
		}
	}
}

func field(t reflect.Type, key string) (reflect.StructField, bool) {
	if t.Kind() != reflect.Struct {
		return reflect.StructField{}, false
	}
	return t.FieldByNameFunc(func(name string) bool { return sameKey(key, name) })
}
