package config

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/internal/strict"
)

// onlyDocument converts YAML or JSON text to JSON. Empty documents do not count.
func onlyDocument(text []byte) ([]byte, error) {
	var found []byte
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for offset := 0; ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		// Empty lines stand in for what came before, so that errors count lines from the top of the file.
		offset += max(0, bytes.Index(text[offset:], bytes.TrimSuffix(document, []byte("\n"))))
		padding := bytes.Repeat([]byte("\n"), bytes.Count(text[:offset], []byte("\n")))
		offset = min(len(text), offset+len(document))
		converted, err := yaml.YAMLToJSONStrict(append(padding, document...))
		switch {
		case err != nil:
			return nil, strict.ExplainSyntax(document, err)
		case string(converted) == "null":
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document starts, and only one is allowed", len(padding)+1)
		default:
			found = converted
		}
	}
	if found == nil {
		return []byte("{}"), nil
	}
	return found, nil
}

func decodeStrictly[T any](document []byte) (value T, err error) {
	err = strict.Unmarshal(document, &value)
	return value, err
}
