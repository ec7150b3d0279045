package evaluator

import "strings"

// Equal compares two strings that may hold symbols. known is false if it depends on what they stand for.
func Equal(a, b string) (same, known bool) {
	if !hasSymbol(a) && !hasSymbol(b) {
		return a == b, true
	}
	answer := equal(a, b)
	return answer == yes, answer != maybe
}

// ReplaceSymbols returns s with each Symbol and Generated replaced.
func ReplaceSymbols(s string, replace func(symbol string) string) string {
	var replaced strings.Builder
	for {
		start := strings.IndexAny(s, markers)
		if start < 0 {
			return replaced.String() + s
		}
		symbol, rest, _ := strings.Cut(s[start:], symbolEnd)
		replaced.WriteString(s[:start] + replace(symbol+symbolEnd))
		s = rest
	}
}
