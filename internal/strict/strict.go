// Package strict decodes JSON that people wrote: nothing in it is ignored, and
// an error names the field.
package strict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"
)

// FieldError is a fault in one field. Its text names the field already.
type FieldError struct {
	// Path reads as "spec.containers[0].name".
	Path string
	Err  error
}

func (e *FieldError) Error() string { return e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// Unmarshal refuses duplicate fields and unknown ones, also those that differ
// in case alone. into is a pointer.
func Unmarshal(document []byte, into any) error {
	unknown, err := kjson.UnmarshalStrict(document, into)
	if err != nil {
		return Explain(document, into, err)
	}
	for i, err := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](err); ok {
			unknown[i] = &FieldError{field.FieldPath(), err}
		}
	}
	return errors.Join(unknown...)
}

// Explain says which value of a document failed to decode, and why.
// The decoder's own errors leave out list indexes, and for a duration the whole path.
func Explain(document []byte, into any, err error) error {
	path, value := narrow(string(document), func(part string) bool {
		partErr := kjson.UnmarshalCaseSensitivePreserveInts([]byte(part), reflect.New(reflect.TypeOf(into).Elem()).Interface())
		if partErr != nil {
			err = partErr
		}
		return partErr != nil
	})
	path = strings.TrimPrefix(path, ".")
	return &FieldError{path, describe(cmp.Or(path, "the document"), value, err)}
}

func describe(path, value string, err error) error {
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: must be %s, not %s", path, describeType(wrongType.Type), describeValue(value))
	}
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrNumeric) || errors.Is(err, resource.ErrSuffix) {
		return fmt.Errorf("%s: must be a quantity such as 2, 500m or 16Gi, not %s", path, describeValue(value))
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
