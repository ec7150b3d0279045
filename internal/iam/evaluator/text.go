package evaluator

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// IAM accepts no character past U+00FF in a policy, so these are free for our use.
const (
	symbolStart    = "\uE000"
	generatedStart = "\uE001"
	symbolEnd      = "\uE002"
	markers        = symbolStart + generatedStart
)

// Symbol stands for text that is not known, such as a parameter with no value.
// Symbols of one name are the same text. One with no name is like no other.
func Symbol(name string) string { return symbolStart + Show(name) + symbolEnd }

// Generated is a Symbol that is known to differ from every other Generated, as
// the names that CloudFormation makes up do.
func Generated(name string) string { return generatedStart + Show(name) + symbolEnd }

var readable = strings.NewReplacer(symbolStart, "${", generatedStart, "${", symbolEnd, "}")

// Show writes each symbol in s as ${name}, for people to read.
func Show(s string) string {
	if !hasSymbol(s) {
		return s
	}
	return readable.Replace(s)
}

func hasSymbol(s string) bool { return strings.ContainsAny(s, markers) }

type kind int8

const (
	character kind = iota
	anyCharacter
	anyText
	symbol
	generated
)

// token is a character, a wildcard or a symbol.
type token struct {
	kind kind
	// value is the character, or the symbol's name.
	value string
}

// stretches reports whether the token can stand for text of any length.
func (t token) stretches() bool { return t.kind >= anyText }

// same reports whether both are certainly the same text.
func (t token) same(other token) bool { return t == other && t.value != "" }

// differs reports whether they certainly are not.
func (t token) differs(other token) bool {
	return t.kind == other.kind && (t.kind == character || t.kind == generated) && t.value != other.value
}

// text is a string that may have wildcards and symbols.
type text []token

func plain(s string) text { return read(s, false, nil) }

// read takes s apart. If variable is not nil, it gives the value of each ${...}.
func read(s string, wildcards bool, variable func(name string) text) text {
	tokens := make(text, 0, len(s))
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		first, rest := s[:size], s[size:]
		next := token{character, first}
		switch {
		case first == symbolStart || first == generatedStart:
			next.kind = symbol
			if first == generatedStart {
				next.kind = generated
			}
			next.value, rest, _ = strings.Cut(rest, symbolEnd)
		case wildcards && first == "*":
			next = token{kind: anyText}
		case wildcards && first == "?":
			next = token{kind: anyCharacter}
		case variable != nil && strings.HasPrefix(s, "${"):
			name, after, closed := strings.Cut(s[2:], "}")
			if tokens, s = append(tokens, variable(name)...), after; !closed {
				tokens = append(tokens, token{kind: symbol})
			}
			continue
		}
		tokens, s = append(tokens, next), rest
	}
	return tokens
}

// fields returns an ARN's six fields, or nil if it does not show that many.
func (t text) fields() []text {
	fields := make([]text, 0, 6)
	for range 5 {
		colon := slices.Index(t, token{character, ":"})
		if colon < 0 {
			return nil
		}
		fields, t = append(fields, t[:colon]), t[colon+1:]
	}
	if !slices.Equal(fields[0], plain("arn")) {
		return nil
	}
	return append(fields, t)
}

func (t text) String() string {
	var s strings.Builder
	for _, token := range t {
		switch token.kind {
		case character:
			s.WriteString(token.value)
		case generated:
			s.WriteString(Generated(token.value))
		default:
			s.WriteString(Symbol(token.value))
		}
	}
	return s.String()
}

// Account returns the account in an ARN that may hold symbols: "" if the ARN has
// none, as an S3 object's, and a symbol if that cannot be told.
func Account(arn string) string {
	if fields := read(arn, true, nil).fields(); fields != nil {
		return fields[4].String()
	}
	if hasSymbol(arn) {
		return Symbol("")
	}
	return ""
}
