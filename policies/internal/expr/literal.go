package expr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Quote returns a CEL literal for s.
func Quote(s string) string {
	quoted := strconv.Quote(s)
	if strings.ContainsAny(s, `'"`) {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

// List returns a CEL literal for the strings.
func List(items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Literal returns a CEL literal for a JSON value. No text in it can become code.
func Literal(text []byte) (string, error) {
	var value any
	if err := utiljson.Unmarshal(text, &value); err != nil {
		return "", err
	}
	source, _ := literalOf(value)
	switch value.(type) {
	case string, bool:
		return source, nil
	}
	return "dyn(" + source + ")", nil // An empty list, or null, would have no type to go by.
}

// literalOf also names the type, so that the caller can tell whether items are alike.
func literalOf(value any) (source, typeName string) {
	switch v := value.(type) {
	case string:
		return Quote(v), "string"
	case float64:
		return strconv.FormatFloat(v, 'e', -1, 64), "double"
	case nil:
		return "null", "null"
	case []any:
		items, itemType := literalsOf(v)
		return "[" + strings.Join(items, ", ") + "]", "list of " + itemType
	case map[string]any:
		keys, values := slices.Sorted(maps.Keys(v)), []any{}
		for _, key := range keys {
			values = append(values, v[key])
		}
		entries, valueType := literalsOf(values)
		for i, key := range keys {
			entries[i] = Quote(key) + ": " + entries[i]
		}
		return "{" + strings.Join(entries, ", ") + "}", "map of " + valueType
	default:
		return fmt.Sprint(v), fmt.Sprintf("%T", v)
	}
}

// literalsOf hides the types of items that differ, since Kubernetes' CEL wants those of a list alike.
func literalsOf(values []any) (sources []string, typeName string) {
	types := make([]string, len(values))
	sources = make([]string, len(values))
	for i, value := range values {
		sources[i], types[i] = literalOf(value)
	}
	if types = slices.Compact(types); len(types) <= 1 {
		return sources, strings.Join(types, "")
	}
	for i := range sources {
		sources[i] = "dyn(" + sources[i] + ")"
	}
	return sources, "dyn"
}
