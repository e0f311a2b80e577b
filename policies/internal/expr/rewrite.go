// Package expr works on the CEL of a rule: it type-checks an expression, and
// rewrites it to be part of a larger one.
package expr

import (
	"cmp"
	"strings"

	"github.com/antlr4-go/antlr/v4"
	"github.com/google/cel-go/parser/gen"
)

// Rewrite returns source on one line, without comments, and with each name that
// it reads replaced by what rename returns. The name of a variable or setting is
// given whole, as "variables.x". Fields and the text of literals are never touched.
func Rewrite(source string, rename func(name string) string) string {
	var out strings.Builder
	tokens := scan(source)
	for i := 0; i < len(tokens); i++ {
		if tokens[i].spaced && i > 0 {
			out.WriteByte(' ')
		}
		text := tokens[i].text
		if tokens[i].identifier && !selected(tokens[:i]) {
			if (text == "variables" || text == "settings") && i+2 < len(tokens) && tokens[i+1].text == "." && tokens[i+2].identifier {
				text += "." + tokens[i+2].text
				i += 2
			}
			text = rename(text)
		}
		out.WriteString(text)
	}
	return out.String()
}

// Replace is Rewrite for the names that a map has.
func Replace(source string, replacements map[string]string) string {
	return Rewrite(source, func(name string) string { return cmp.Or(replacements[name], name) })
}

// Reads reports whether source reads the name, in the sense of Rewrite.
func Reads(source, name string) bool {
	found := false
	Rewrite(source, func(n string) string {
		found = found || n == name
		return n
	})
	return found
}

// Selects reports whether source reads a field of that name from anything.
func Selects(source, field string) bool {
	tokens := scan(source)
	for i, t := range tokens {
		if t.text == field && selected(tokens[:i]) {
			return true
		}
	}
	return false
}

type token struct {
	text       string
	identifier bool
	spaced     bool // follows white space or a comment
}

// selected reports whether an identifier after these tokens is a field.
func selected(before []token) bool {
	n := len(before)
	return n > 0 && before[n-1].text == "." || n > 1 && before[n-1].text == "?" && before[n-2].text == "."
}

func scan(source string) []token {
	lexer := gen.NewCELLexer(antlr.NewInputStream(source))
	lexer.RemoveErrorListeners() // The type check reports errors, with their positions.
	var tokens []token
	spaced := false
	for _, t := range lexer.GetAllTokens() {
		if t.GetChannel() == antlr.TokenHiddenChannel {
			spaced = true
			continue
		}
		tokens = append(tokens, token{text: t.GetText(), identifier: t.GetTokenType() == gen.CELLexerIDENTIFIER, spaced: spaced})
		spaced = false
	}
	return tokens
}
