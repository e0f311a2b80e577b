package config

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/document"
	"github.com/stencil-scheduler/stencil/internal/strict"
)

// onlyDocument converts YAML or JSON text to JSON. Empty documents do not count.
func onlyDocument(text []byte) ([]byte, error) {
	var found []byte
	for doc, err := range document.All(text) {
		switch {
		case err != nil:
			return nil, err
		case string(doc.JSON) == "null":
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document starts, and only one is allowed", doc.Line)
		default:
			found = doc.JSON
		}
	}
	if found == nil {
		return []byte("{}"), nil
	}
	return found, nil
}

func decodeStrictly[T any](content []byte) (value T, err error) {
	err = strict.Unmarshal(content, &value)
	return value, err
}
