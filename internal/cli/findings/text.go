package findings

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out the characters with which text could move a terminal's
// cursor, start a line of its own or reverse what follows.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
