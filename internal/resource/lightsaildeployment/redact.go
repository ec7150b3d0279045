package lightsaildeployment

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"
)

// shortValue matches a value such as 1 or 80. It is hidden only as a whole
// word, or it would be found in most lines of a log.
var shortValue = regexp.MustCompile(`^\w{1,3}$`)

// redactor returns a function that puts ${NAME} in place of each environment
// value. Earlier deployments count too: the running one writes to the same log.
func (a *attempt) redactor() func(string) string {
	names := map[string]string{}
	learn := func(containers map[string]types.Container) {
		for _, c := range containers {
			for name, value := range c.Environment {
				for _, form := range printedForms(value) {
					names[form] = name
				}
			}
		}
	}
	for _, d := range a.deployments {
		learn(d.Containers)
	}
	learn(a.req.Properties.containers())
	delete(names, "")
	if len(names) == 0 {
		return func(text string) string { return text }
	}

	// Longest first, so that a value that starts with another is hidden whole.
	patterns := slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for i, form := range patterns {
		if patterns[i] = regexp.QuoteMeta(form); shortValue.MatchString(form) {
			patterns[i] = `\b` + form + `\b`
		}
	}
	values := regexp.MustCompile(strings.Join(patterns, "|"))
	return func(text string) string {
		return values.ReplaceAllStringFunc(text, func(form string) string { return "${" + names[form] + "}" })
	}
}

// printedForms lists how a program may print a value: quoted, as JSON, in a URL,
// a line at a time, or just the password of a connection string.
func printedForms(value string) []string {
	quoted := strconv.Quote(value)
	inJSON, _ := json.Marshal(value) // a string cannot fail to encode
	forms := []string{quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(value), url.PathEscape(value)}
	for line := range strings.Lines(value) {
		forms = append(forms, strings.TrimSpace(line))
	}
	if address, err := url.Parse(value); err == nil {
		password, _ := address.User.Password()
		forms = append(forms, strings.ToValidUTF8(password, "\uFFFD")) // or the pattern would not compile
	}
	return forms
}

// redacted is an error from Lightsail, which may quote what it was sent.
type redacted struct {
	cause  error
	redact func(string) string
}

func (e redacted) Error() string { return e.redact(e.cause.Error()) }
func (e redacted) Unwrap() error { return e.cause }
