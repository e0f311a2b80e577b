// Package quantity keeps out quantities such as 1e-999999999, on which
// Kubernetes' parser and arithmetic would spend hours. The API server never
// parses those in a custom object, and a file can hold anything.
package quantity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The limits are far above any real amount, and cheap to compute with.
const (
	maxDigits         = 40
	maxExponentDigits = 3
)

// Check returns an error that names the first vast quantity that decoding a JSON
// document into an object would parse. Any other fault is left to the decoder,
// which must match the case of field names.
func Check(document []byte, into any) error {
	return check(document, reflect.TypeOf(into), "")
}

// check follows the Go type, since only that tells a quantity from a label that looks like one.
func check(value []byte, t reflect.Type, path string) error {
	if t == nil || !hasVastNumber(value) {
		return nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[resource.Quantity]() {
		return fmt.Errorf("%.200s: must be a quantity of at most %d digits, with at most %d in its exponent, not %.50s",
			strings.TrimPrefix(path, "."), maxDigits, maxExponentDigits, value)
	}
	// Tokens show each of two fields of one name, both of which the decoder would parse.
	tokens := json.NewDecoder(bytes.NewReader(value))
	opening, _ := tokens.Token()
	isList := opening == json.Delim('[')
	for i := 0; (isList || opening == json.Delim('{')) && tokens.More(); i++ {
		name, step := "", fmt.Sprintf("[%d]", i)
		if !isList {
			key, _ := tokens.Token()
			name, _ = key.(string)
			step = "." + name
		}
		var part json.RawMessage
		if tokens.Decode(&part) != nil {
			return nil //nolint:nilerr // The decoder refuses broken JSON before it parses any value.
		}
		if err := check(part, typeOfPart(t, name), path+step); err != nil {
			return err
		}
	}
	return nil
}

// typeOfPart returns the type of an element or of a named field, or nil.
func typeOfPart(t reflect.Type, name string) reflect.Type {
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Array:
		return t.Elem()
	case reflect.Pointer:
		return typeOfPart(t.Elem(), name)
	case reflect.Struct:
		for field := range t.Fields() {
			switch tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case tag == "" && field.Anonymous:
				if inlined := typeOfPart(field.Type, name); inlined != nil {
					return inlined
				}
			case tag == name || tag == "" && field.Name == name:
				return field.Type
			}
		}
	}
	return nil
}

// hasVastNumber may be true of any text, and is true of all that holds a vast quantity.
func hasVastNumber(text []byte) bool {
	for i := 0; i < len(text); i++ {
		start, digits := i, 0
		for ; i < len(text) && (isDigit(text[i]) || text[i] == '.'); i++ {
			if text[i] != '.' {
				digits++
			}
		}
		if digits > maxDigits || digits > maxExponentDigits && isExponent(text[:start], text[i:]) {
			return true
		}
	}
	return false
}

// isExponent judges digits by what is around them. An exponent ends its value,
// which rules out most hashes and UIDs.
func isExponent(before, after []byte) bool {
	before = bytes.TrimRight(before, "+-")
	return (bytes.HasSuffix(before, []byte("e")) || bytes.HasSuffix(before, []byte("E"))) &&
		(len(after) == 0 || after[0] != '-' && (after[0] < 'a' || after[0] > 'z'))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
