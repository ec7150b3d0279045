package taskfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"stackhand/internal/ecs/taskaccess"
)

const (
	// maxErrors keeps a file that is wrong throughout from filling the screen.
	maxErrors = 10
	// maxValue is the longest ARN that AWS has.
	maxValue = 2048
)

var (
	// advisory fields rarely decide a grant, so a file is not refused for what they hold.
	advisory = []string{"Environment", "RequiresCompatibilities", "Compatibilities", "RuntimePlatform", "ProxyConfiguration", "ConfiguredAtLaunch"}
	// labels are fields that go into no policy.
	labels = []string{"Name", "SourceVolume", "SourceContainer", "RootDirectory"}
)

// decoder copies a parsed file into a taskaccess.Definition, and so sees only
// the values that bear on permissions. Its errors quote no value that could be a secret.
type decoder struct {
	*filler
	hidden hideout
	errs   []error
	gaps   []gap
}

// place is where a value is in the definition.
type place struct {
	// path is in the file's spelling, and field is the Go field that it ends in.
	path, field string
	// section is the field of a container, a volume or the definition that it is under.
	section string
	// container is the index of the one that it is in, if any.
	container int
}

// gap is a value that cannot be relied on, because of a placeholder or for a reason.
type gap struct {
	place
	placeholder, reason string
}

func (d *decoder) refuse(at place, format string, args ...any) {
	if reason := fmt.Sprintf(format, args...); slices.Contains(advisory, at.section) {
		d.gaps = append(d.gaps, gap{place: at, reason: reason})
	} else if len(d.errs) < maxErrors {
		d.errs = append(d.errs, errors.New(strings.TrimSpace(at.path+" "+reason)))
	}
}

// value reports whether it set to.
func (d *decoder) value(at place, from any, to reflect.Value) bool {
	if to.Kind() == reflect.Pointer && from != nil {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	switch from := from.(type) {
	case nil:
		return false
	case map[string]any:
		return d.object(at, from, to)
	case []any:
		return d.list(at, from, to)
	case float64:
		return d.scalar(at, strconv.FormatFloat(from, 'f', -1, 64), to)
	default:
		return d.scalar(at, fmt.Sprint(from), to)
	}
}

func (d *decoder) object(at place, from map[string]any, to reflect.Value) bool {
	keys := slices.Sorted(maps.Keys(from))
	if i := slices.IndexFunc(keys, func(key string) bool {
		return key == "Ref" || strings.HasPrefix(key, "Fn::") || strings.HasPrefix(key, "!")
	}); i >= 0 {
		d.refuse(at, "uses CloudFormation's %q, which only a deployment can resolve: write its value, or run `stackhand plan` on the template", keys[i])
		return false
	}
	if to.Kind() != reflect.Struct {
		d.refuse(at, "is an object, but takes %s", describe(to))
		return false
	}
	spellings := map[string]string{}
	for _, key := range keys {
		f, known := field(to.Type(), key)
		if !known {
			continue
		}
		if other, twice := spellings[f.Name]; twice {
			d.refuse(at, "has both %q and %q", other, key)
		}
		spellings[f.Name] = key
		inner := at
		inner.path, inner.field = strings.TrimPrefix(at.path+"."+key, "."), f.Name
		if at.path == "" || at.field == "ContainerDefinitions" || at.field == "Volumes" {
			inner.section = f.Name
		}
		gaps := len(d.gaps)
		d.value(inner, from[key], to.FieldByIndex(f.Index))
		// Keys are sorted, so the name is known by now.
		if v, ok := reflect.TypeAssert[taskaccess.Variable](to); ok && f.Name == "Value" && !v.NamesFluentBitFile() {
			d.gaps = d.gaps[:gaps]
		}
	}
	return true
}

func (d *decoder) list(at place, from []any, to reflect.Value) bool {
	if to.Kind() != reflect.Slice {
		d.refuse(at, "is a list, but takes %s", describe(to))
		return false
	}
	for i, item := range from {
		inner := at
		inner.path = fmt.Sprintf("%s[%d]", at.path, i)
		if at.field == "ContainerDefinitions" {
			inner.container = to.Len()
		}
		if element := reflect.New(to.Type().Elem()).Elem(); d.value(inner, item, element) {
			to.Set(reflect.Append(to, element))
		}
	}
	return true
}

func (d *decoder) scalar(at place, written string, to reflect.Value) bool {
	if len(written) <= maxValue {
		written = strings.TrimSpace(d.hidden.restore(written))
	}
	if len(written) > maxValue {
		d.refuse(at, "has %d characters, which is longer than ECS allows any name or ARN to be", len(written))
		return false
	}
	text := strings.TrimSpace(d.set(at.field, written))
	if to.Kind() == reflect.String {
		return d.name(at, text, to)
	}
	// --set may give a whole list or object, as JSON.
	var tree any
	if text != written && strings.IndexAny(text, "[{") == 0 && json.Unmarshal([]byte(text), &tree) == nil {
		return d.value(at, tree, to)
	}
	switch word := strings.ToLower(text); {
	case placeholder().MatchString(text):
		d.gaps = append(d.gaps, gap{place: at, placeholder: placeholder().FindString(text)})
		if at.field == "ReadOnly" {
			to.SetBool(true) // which grants less
		}
	case to.Kind() != reflect.Bool:
		d.refuse(at, "is one value, but takes %s", describe(to))
	case word == "true", word == "yes", word == "on": // the AWS CLI reads YAML 1.1
		to.SetBool(true)
	case word != "false" && word != "no" && word != "off":
		d.refuse(at, "must be true or false")
	}
	return false
}

func (d *decoder) name(at place, text string, to reflect.Value) bool {
	if slices.Contains(labels, at.field) {
		to.SetString(text)
		return true
	}
	if at.section != "Environment" && strings.ContainsFunc(text, func(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsPrint(r) }) {
		d.refuse(at, "has a character that is invisible or is not UTF-8: %+q", text)
		return false
	}
	if at.section != "Environment" || strings.Contains(text, ":s3:::") {
		text = d.unmask(at.field, text)
	}
	if stray := strayCharacter(at.field, text); stray != "" {
		d.gaps = append(d.gaps, gap{place: at, reason: fmt.Sprintf("has %q, which no such name has: if it is part of a placeholder, write that as ${NAME} and pass --set NAME=VALUE", stray)})
	}
	to.SetString(text)
	return true
}

func describe(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Slice:
		return "a list"
	case reflect.Struct:
		return "an object"
	case reflect.Bool:
		return "true or false"
	default:
		return "one name"
	}
}

// matters reports whether a grant could depend on what was left out.
func (g gap) matters(def taskaccess.Definition) bool {
	switch g.section {
	case "Environment":
		return def.ContainerDefinitions[g.container].RunsFluentBit()
	case "MountPoints", "VolumesFrom":
		return slices.ContainsFunc(def.Volumes, func(v taskaccess.Volume) bool { return v.EfsVolumeConfiguration != nil })
	case "LogConfiguration":
		return g.field != "Options" || strings.EqualFold(def.ContainerDefinitions[g.container].LogConfiguration.LogDriver, "awslogs")
	default:
		return !slices.Contains(advisory, g.section)
	}
}

func (g gap) explain(file File) string {
	if g.placeholder == "" {
		return g.path + " " + g.reason
	}
	return file.Explain(g.path, g.placeholder)
}
