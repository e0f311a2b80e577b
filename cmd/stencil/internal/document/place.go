package document

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// Place is a position in a text. Lines and columns count from 1.
type Place struct{ Line, Column int }

// Error is a fault in the syntax of a file.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Locate finds a field such as "checks[0].expression" in the document that starts
// at a line, or else the nearest field around it. If inValue is not zero, it is a
// place in the field's text, and the result is where that character was written.
func Locate(text []byte, line int, path string, inValue Place) Place {
	root, lines := documentAt(text, line)
	if root == nil {
		return Place{line, 1}
	}
	named, value := descend(root, root, path)
	at := Place{named.Line, named.Column}
	if inValue != (Place{}) && value.Kind == yaml.ScalarNode {
		at = written(lines, value, inValue)
	}
	return Place{at.Line + line - 1, at.Column}
}

// documentAt parses the document that starts at a line. Its positions count from there, as the lines do.
func documentAt(text []byte, line int) (root *yaml.Node, lines []string) {
	lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	lines = lines[min(line, len(lines))-1:]
	loader, err := yaml.NewLoader(bytes.NewBufferString(strings.Join(lines, "\n")), limits)
	var document yaml.Node
	if err != nil || loader.Load(&document) != nil {
		return nil, nil
	}
	return document.Content[0], lines
}

// descend returns the last key or item that the path reaches, and its value.
func descend(named, node *yaml.Node, path string) (_, value *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	path = strings.TrimPrefix(path, ".")
	if node.Kind == yaml.SequenceNode {
		index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(node.Content) {
			return descend(node.Content[i], node.Content[i], rest)
		}
	}
	// A key may have dots in it, so the longest that fits is the one.
	found, rest := -1, path
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		for _, spelling := range []string{node.Content[i].Value, "[" + node.Content[i].Value + "]"} {
			if after, ok := strings.CutPrefix(path, spelling); ok && len(after) < len(rest) && (after == "" || after[0] == '.' || after[0] == '[') {
				found, rest = i, after
			}
		}
	}
	if found < 0 {
		return named, node
	}
	return descend(node.Content[found], node.Content[found+1], rest)
}

// written finds a character of a scalar in the file. Folding and quoting add and
// drop only white space and marks, so the others are there in the same order.
func written(lines []string, scalar *yaml.Node, inValue Place) Place {
	var wanted []rune
	for i, line := range strings.Split(scalar.Value, "\n")[:min(inValue.Line, strings.Count(scalar.Value, "\n")+1)] {
		runes := []rune(line)
		if i == inValue.Line-1 {
			runes = runes[:min(len(runes), inValue.Column)]
		}
		wanted = append(wanted, []rune(strings.Join(strings.FieldsFunc(string(runes), unicode.IsSpace), ""))...)
	}
	start := Place{scalar.Line, scalar.Column}
	from := start
	switch {
	case scalar.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		from = Place{start.Line + 1, 1}
	case scalar.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		from.Column++
	}
	for line := from.Line; line <= len(lines) && len(wanted) > 0; line++ {
		for i, r := range []rune(lines[line-1]) {
			if r == wanted[0] && (line > from.Line || i+1 >= from.Column) {
				if wanted = wanted[1:]; len(wanted) == 0 {
					return Place{line, i + 1}
				}
			}
		}
	}
	return start
}
