package config

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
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
			return nil, errors.New(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  "))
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

// decodeStrictly refuses unknown fields, also those that differ in case alone.
func decodeStrictly[T any](document []byte) (T, error) {
	var value T
	unknown, err := kjson.UnmarshalStrict(document, &value)
	if err != nil {
		return value, explainValue[T](document, err)
	}
	return value, errors.Join(unknown...)
}

// explainValue says which value of a document failed to decode as a T, and why.
// The decoder's own errors leave out list indexes, and for a duration the whole path.
func explainValue[T any](document []byte, err error) error {
	path, value := narrow(string(document), func(part string) bool {
		partErr := kjson.UnmarshalCaseSensitivePreserveInts([]byte(part), new(T))
		if partErr != nil {
			err = partErr
		}
		return partErr != nil
	})
	if path = strings.TrimPrefix(path, "."); path == "" {
		path = "the document"
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: must be %s, not %s", path, describeType(wrongType.Type), describeValue(value))
	}
	if strings.HasPrefix(err.Error(), "time: ") {
		return fmt.Errorf("%s: must be a duration such as 90s or 5m, not %s", path, value)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// narrow descends to the smallest part of a value that still fails by itself.
func narrow(value string, fails func(value string) bool) (path, culprit string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(value), &fields) == nil && !fails("{}") {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			key, _ := json.Marshal(name) // a string always encodes
			failsAsField := func(v string) bool { return fails("{" + string(key) + ":" + v + "}") }
			if field := string(fields[name]); failsAsField(field) {
				path, culprit = narrow(field, failsAsField)
				return "." + name + path, culprit
			}
		}
	}
	var items []json.RawMessage
	if json.Unmarshal([]byte(value), &items) == nil && !fails("[]") {
		failsAsItem := func(v string) bool { return fails("[" + v + "]") }
		for i, item := range items {
			if failsAsItem(string(item)) {
				path, culprit = narrow(string(item), failsAsItem)
				return fmt.Sprintf("[%d]%s", i, path), culprit
			}
		}
	}
	return "", value
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	default:
		return "a map"
	}
}

func describeValue(value string) string {
	switch value[0] {
	case '{':
		return "a map"
	case '[':
		return "a list"
	}
	return fmt.Sprintf("%.40s", value)
}
