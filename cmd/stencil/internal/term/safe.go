// Package term writes for people at a terminal: text that cannot act on the
// terminal, colour where it is wanted, tables and readable numbers.
package term

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe returns s as one line on which nothing can move the cursor, change the
// colours or reorder the text. Such characters become visible Go escapes.
func Safe(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, actsOnTerminal) {
		return s
	}
	var b strings.Builder
	for _, r := range s { // an invalid byte comes out as U+FFFD
		if actsOnTerminal(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// SafeJSON escapes the characters that JSON lets stand in a string although
// terminals act on them. The value stays the same.
func SafeJSON(data []byte) []byte {
	safe := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r > '~' && actsOnTerminal(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func actsOnTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
