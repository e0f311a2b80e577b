package document

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// A YAML parser holds a whole document as a tree of 50 times its size. So the
// items of a long list are cut out by their indentation, and parsed one by one.

// longList is the size from which a list is cut. Shorter ones may be laid out in any way.
const longList = 256 << 10

// piece is a part of a file that parses by itself.
type piece struct {
	text        []byte
	linesBefore int
}

// lists has the items that were cut out, by the line of their key.
type lists map[int][]piece

// of returns the items that were cut out of a document, or nil.
func (l lists) of(root *yaml.Node) []piece {
	for i := 0; root != nil && root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if items, cut := l[root.Content[i].Line]; cut && root.Content[i].Value == "items" {
			return items
		}
	}
	return nil
}

// cursor is at the start of a line.
type cursor struct {
	text                []byte
	offset, linesBefore int
}

// line returns the line at hand without its end, and the cursor at the next.
func (c cursor) line() (line []byte, next cursor) {
	rest := c.text[c.offset:]
	length := bytes.IndexAny(rest, "\r\n")
	if length < 0 {
		return rest, cursor{c.text, len(c.text), c.linesBefore}
	}
	next = cursor{c.text, c.offset + length + 1, c.linesBefore + 1}
	if bytes.HasPrefix(rest[length:], []byte("\r\n")) {
		next.offset++
	}
	return rest[:length], next
}

func (c cursor) more() bool { return c.offset < len(c.text) }

// upTo returns the text between two cursors.
func (c cursor) upTo(end cursor) piece { return piece{c.text[c.offset:end.offset], c.linesBefore} }

func (c cursor) plus(bytes int) cursor { return cursor{c.text, c.offset + bytes, c.linesBefore} }

// cutLists returns a text with empty lines in place of the items of its long lists.
func cutLists(text []byte) (rest []byte, cut lists) {
	cut = lists{}
	copied := 0
	for c := (cursor{text: text}); c.more(); {
		line, next := c.line()
		start, end := next, next
		var items []piece
		switch {
		case bytes.HasPrefix(line, []byte("items")) && itemsKey.Match(line):
			items, end = blockItems(start)
			next = end
		case string(line) == flowOpening:
			start = c.plus(len(flowOpening) - 1)
			items, end, next = flowItems(start)
		}
		if len(items) > 0 && end.offset-start.offset >= longList {
			cut[c.linesBefore+1] = items
			rest = append(rest, text[copied:start.offset]...)
			// After a lone CR, a first LF would end the same line.
			rest = append(append(rest, ' '), bytes.Repeat([]byte("\n"), end.linesBefore-start.linesBefore)...)
			copied = end.offset
		}
		c = next
	}
	if copied == 0 {
		return text, cut
	}
	return append(rest, text[copied:]...), cut
}

var (
	itemsKey = regexp.MustCompile(`^items[ \t]*:([ \t]+(#.*)?)?$`)
	// afterItems is the list's next key, or the end of its document.
	afterItems = regexp.MustCompile(`^(\w|<<|"(apiVersion|kind|metadata)"|%|---|\.\.\.)`)
)

// blockItems cuts before each dash of a block sequence, as "kubectl get -o yaml" writes it.
func blockItems(c cursor) (items []piece, end cursor) {
	item, indent := c, -1
	for c.more() {
		line, next := c.line()
		content := bytes.TrimLeft(line, " ")
		depth := len(line) - len(content)
		if depth == 0 && afterItems.Match(line) {
			break
		}
		switch isDash := string(content) == "-" || bytes.HasPrefix(content, []byte("- ")); {
		case isDash && indent < 0:
			indent = depth
		case isDash && depth == indent:
			items, item = append(items, item.upTo(c)), c
		case indent < 0 && len(content) > 0 && content[0] != '#':
			return nil, c // The value is no such sequence.
		}
		c = next
	}
	if indent < 0 {
		return nil, c
	}
	return append(items, item.upTo(c)), c
}

// These are the lines around the items of "kubectl get -o kyaml".
const (
	flowOpening = "  items: [{"
	flowBetween = "  }, {"
	flowClosing = "  }],"
)

// flowItems starts at the first item's brace, and ends after the last one's.
func flowItems(c cursor) (items []piece, end, next cursor) {
	for item := c; c.more(); c = next {
		var line []byte
		line, next = c.line()
		end = c.plus(len("  }"))
		switch {
		case string(line) == flowBetween:
			items, item = append(items, item.upTo(end)), c.plus(len(flowBetween)-1)
		case string(line) == flowClosing:
			return append(items, item.upTo(end)), end, next
		case bytes.HasPrefix(line, []byte("---")):
			return nil, c, c
		}
	}
	return nil, c, c
}
