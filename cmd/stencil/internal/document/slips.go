package document

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Slips finds what YAML would drop without a word from the document that starts at a
// line: a leading "!", which it takes for a tag, and a field with no value. The
// latter counts only where needsValue matches its path.
func Slips(text []byte, line int, needsValue *regexp.Regexp) error {
	root, lines := documentAt(text, line)
	var slips []error
	var visit func(node *yaml.Node, path string)
	visit = func(node *yaml.Node, path string) {
		report := func(err error) {
			slips = append(slips, &Error{Place{node.Line + line - 1, node.Column}, fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), err)})
		}
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode {
				visit(child, fmt.Sprintf("%s[%d]", path, i))
			} else if i%2 == 1 {
				visit(child, path+"."+node.Content[i-1].Value)
			}
		}
		switch {
		case node.Kind != yaml.ScalarNode:
		case isTagged(node, lines):
			report(errors.New(`YAML would drop the leading "!", so put the text in quotes`))
		case node.Tag == "!!null" && needsValue.MatchString(path):
			report(errors.New("has no value; give it one, or leave it out"))
		}
	}
	if root != nil {
		visit(root, "")
	}
	return errors.Join(slips...)
}

// isTagged looks at the text too, since a lone "!" leaves no trace in the node.
func isTagged(scalar *yaml.Node, lines []string) bool {
	var written []rune
	if scalar.Line <= len(lines) {
		written = []rune(lines[scalar.Line-1])
	}
	rest := string(written[min(len(written), scalar.Column-1):])
	return strings.HasPrefix(rest, "! ") || scalar.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(scalar.Tag, "!!")
}
