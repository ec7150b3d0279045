package taskfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const (
	// bracketed matches {{{X}}}, {{X}}, ${{X}}, ${X}, $${X}, %{X}, $(X), ((X)), %%X%%, %X%, @@X@@
	// and @X@. JSON and YAML have no use for any of them, so they are known even before parsing.
	bracketed = `\{\{\{[^{}\n]*\}\}\}|\$?\{\{[^{}\n]*\}\}|(?:\$?\$|%)\{[^{}\n]*\}|\$\([^()\n]*\)|\(\([\w .-]+\)\)|%%\w+%%|@@\w+@@|%[A-Z][A-Z0-9_]{2,}%|@[A-Z][A-Z0-9_]{2,}@`
	// anyPlaceholder adds #{X}, {X}, <X>, <<X>>, [[X]], [X], $X, __X__, ##X##, !!X!!, %x% and @x@.
	anyPlaceholder = bracketed + `|#?\{[^{}]*\}|<<[^<>]*>>|<[^<>]*>|\[\[[^\[\]]*\]\]|\[[\w .-]+\]|\$[A-Za-z_]\w*|\b__[A-Z][A-Z0-9_]*__\b` +
		`|##\w+##|!!\w+!!|%[a-z][a-z_]{2,}%|@[a-z][a-z_]{2,}@`

	// maxHidden is longer than any placeholder that people write.
	maxHidden = 200
	// Unicode leaves these characters to private use.
	hiddenStart, hiddenEnd = "\ue000", "\ue001"
)

// Compiled on first use, to keep them out of every other command's start.
var (
	placeholder = lazy(anyPlaceholder)
	// These pick X out of "X:-default" and ".X | quote", and out of "must_env `X`".
	plainName  = lazy(`^\.?([\w.-]+)(?::[-=?].*|\s*\|.*)?$`)
	quotedName = lazy("^\\w+ +[\"'`]([^\"'`]+)")

	// In YAML, # starts a comment, and < is an ordinary character.
	unquotedInYAML = lazy(bracketed + `|[:-] +#\{[^{}\n]*\}`)
	unquotedInJSON = lazy(bracketed + `|#\{[^{}\n]*\}|<+[\w .:-]+>+`)
	hidden         = lazy(hiddenStart + `\d+` + hiddenEnd)
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Placeholders returns those in a value, in order. It is for taskaccess.Options.
func Placeholders(value string) []string {
	// The pattern is slow, and most values have nothing that could open a placeholder.
	if !strings.ContainsAny(value, "{(<[$%@#!") && !strings.Contains(value, "__") {
		return nil
	}
	return placeholder().FindAllString(value, -1)
}

// nameOf returns the name by which --set knows a placeholder.
func nameOf(text string) string {
	inner := strings.TrimSpace(strings.Trim(strings.TrimLeft(text, "$#"), "{}<>[]%@#!="))
	switch {
	case strings.HasPrefix(text, "$("):
		inner = strings.TrimSpace(text[2 : len(text)-1])
	case strings.HasPrefix(text, "__"), strings.HasPrefix(text, "(("):
		inner = text[2 : len(text)-2]
	}
	for _, pattern := range []*regexp.Regexp{plainName(), quotedName()} {
		if match := pattern.FindStringSubmatch(inner); match != nil {
			return match[1]
		}
	}
	return inner
}

// hideout keeps placeholders out of a parser's sight, since their brackets and
// quotes would read as syntax.
type hideout []string

// hide replaces each placeholder with a plain word.
func (h *hideout) hide(text string, pattern *regexp.Regexp) string {
	return pattern.ReplaceAllStringFunc(text, func(found string) string {
		if strings.Contains(found, `":`) || strings.Count(found, `"`)%2 == 1 || len(found) > maxHidden {
			return found // it opens in one string and closes in another
		}
		start := len(found) - len(strings.TrimLeft(found, ":- "))
		*h = append(*h, found[start:])
		return fmt.Sprint(found[:start], hiddenStart, len(*h)-1, hiddenEnd)
	})
}

// restore puts the placeholders back in a parsed value.
func (h hideout) restore(value string) string {
	return hidden().ReplaceAllStringFunc(value, func(word string) string {
		if i, err := strconv.Atoi(strings.Trim(word, hiddenStart+hiddenEnd)); err == nil && i < len(h) {
			return h[i]
		}
		return word
	})
}
