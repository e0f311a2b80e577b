package term

import (
	"strconv"
	"strings"
)

// Number writes n with its digits in groups of three: "4,212".
func Number(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count writes n with a noun whose plural is regular: "1 pod", "4,212 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// List joins up to limit items and counts the rest: "a, b and 3 more".
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:limit], ", ") + " and " + Number(len(items)-limit) + " more"
}

// Shorten makes text Safe, and leaves out its middle if it is wider than a width of at least 1: "resear…ision".
func Shorten(text string, width int) string {
	runes := []rune(Safe(text))
	if len(runes) <= width {
		return string(runes)
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-(width-1)/2:])
}
