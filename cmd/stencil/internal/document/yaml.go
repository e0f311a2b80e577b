package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// limits leaves aliases to the inspection: the library counts them, but not the text that they add.
var limits = yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone(), loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return nil
})))

// yamlFile is what the documents and the items of one file share.
type yamlFile struct {
	anchors    anchors
	inspection inspection
}

func yamlDocuments(text []byte) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		f := yamlFile{anchors: anchors{}}
		rest, lists := cutLists(text)
		for root, err := range f.load(piece{text: rest}) {
			var d Document
			if err == nil {
				d.Line = root.Line
				d.JSON, err = f.toJSON(root, 0)
			}
			if items := lists.of(root); items != nil {
				d.Items = f.items(items)
			}
			if !yield(d, err) || err != nil {
				return
			}
			clear(f.anchors)
		}
	}
}

func (f *yamlFile) items(pieces []piece) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, p := range pieces {
			for root, err := range f.load(p) {
				if err != nil {
					yield(nil, fmt.Errorf("%w; a long list is cut into items by its indentation", err))
					return
				}
				items := []*yaml.Node{root}
				if root.Kind == yaml.SequenceNode { // The piece starts with its dash.
					items = root.Content
				}
				for _, item := range items {
					if object, err := f.toJSON(item, p.linesBefore); !yield(object, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// load parses the documents of a piece, and gives the root of each.
func (f *yamlFile) load(p piece) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		input := &allowance{Reader: bytes.NewReader(p.text)}
		loader, err := yaml.NewLoader(input, limits, yaml.WithPlugin(f.anchors))
		for err == nil {
			var document yaml.Node
			input.left = maxObjectMiB<<20 + readAhead
			switch err = loader.Load(&document); {
			case input.left < 0:
				err = errTooLarge
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				err = explain(err, p)
			case !yield(document.Content[0], nil):
				return
			}
		}
		yield(nil, err)
	}
}

// readAhead is more than the parser reads beyond a document's end.
const readAhead = 64 << 10

// allowance ends the input once a document is too large. Line ends are free, since they stand in for a list's items.
type allowance struct {
	io.Reader
	left int
}

func (a *allowance) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	if a.left -= n - lineEnds(p[:n]); a.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}

func (f *yamlFile) toJSON(root *yaml.Node, linesBefore int) ([]byte, error) {
	f.inspection.linesBefore = linesBefore
	if err := f.inspection.visit(root); err != nil {
		return nil, err
	}
	var value any
	if err := root.Load(&value, limits, yaml.WithUniqueKeys(false)); err != nil { // The inspection has seen to the keys.
		return nil, explain(err, piece{linesBefore: linesBefore})
	}
	return json.Marshal(value)
}

// explain gives the library's error the file's line, and adds the causes that an editor hides.
func explain(err error, p piece) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	message := fault.Message
	if start := fault.ContextMark.Line; start > 0 && start != fault.Mark.Line {
		message += fmt.Sprintf(" %s from line %d", fault.ContextMsg, p.linesBefore+start)
	}
	switch {
	case bytes.Contains(p.text, []byte{0}):
		return errors.New("not a text file in UTF-8, or in UTF-16 with a byte order mark")
	case bytes.HasPrefix(p.text, []byte("```")):
		message += " (take out the Markdown fence around it)"
	case bytes.Contains(p.text, []byte("\u00a0")):
		message += " (the file has a no-break space, as text from a web page may)"
	case bytes.Contains(p.text, []byte("\n\t")):
		message += " (indent with spaces, not tabs)"
	}
	if fault.Mark.Line == 0 {
		return errors.New(message)
	}
	return &Error{Place{p.linesBefore + fault.Mark.Line, fault.Mark.Column}, errors.New(message)}
}

// anchors is a yaml.AliasDataPlugin that outlasts a loader, so that an item can refer to an earlier one.
type anchors map[string]*yaml.Node

func (a anchors) NewAliasDataContext(yaml.AliasDataServices) (yaml.AliasDataContext, error) {
	return a, nil
}

func (anchors) BeginDocument() error { return nil }
func (anchors) EndDocument() error   { return nil }

func (a anchors) DefineAnchor(name string, node *yaml.Node) error {
	a[name] = node
	return nil
}

func (a anchors) ResolveAlias(name string) (*yaml.Node, bool, error) {
	node, found := a[name]
	return node, found, nil
}
