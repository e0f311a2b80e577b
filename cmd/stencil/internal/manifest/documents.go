package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stencil-scheduler/stencil/internal/strict"
)

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)

// documents returns a function that gives each document as JSON, then io.EOF.
func documents(text []byte) func() ([]byte, error) {
	if all, ok := jsonDocuments(text); ok {
		return func() (document []byte, err error) {
			if len(all) == 0 {
				return nil, io.EOF
			}
			if document, all = all[0], all[1:]; jsonDepth(document) > maxDepth {
				return nil, errTooDeep
			}
			return document, nil
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	c := &converter{}
	return func() ([]byte, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil && strings.Contains(err.Error(), "exceeded max depth") { // The parser's own limit is far higher.
			return nil, errTooDeep
		} else if err != nil {
			return nil, strict.ExplainSyntax(text, err)
		}
		value, err := c.convert(document.Content[0])
		if err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}
}

// jsonDocuments splits text that is a series of JSON objects, as jq writes them.
// Anything else is left to the YAML parser, whose errors have line numbers.
func jsonDocuments(text []byte) (all []json.RawMessage, ok bool) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, false
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			return all, errors.Is(err, io.EOF)
		}
		all = append(all, document)
	}
}

// jsonDepth is the deepest nesting in valid JSON.
func jsonDepth(document []byte) int {
	depth, deepest, quoted := 0, 0, false
	for i := 0; i < len(document); i++ {
		switch b := document[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			depth++
			deepest = max(deepest, depth)
		case b == '}' || b == ']':
			depth--
		}
	}
	return deepest
}
