package manifest

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/strict"
)

const (
	// vastDigits is the length of an exponent that no amount has.
	vastDigits = 4
	// overflow, at the start of an exponent, makes a quantity fail to parse.
	overflow = "9999999999999999999"
)

// refuseVastQuantities keeps out 1e999999999 and 1e-999999999, on which
// Kubernetes' arithmetic would spend hours. Only the decoder knows a quantity from
// a label that looks like one, so it gets a copy in which all such text is spoilt.
func refuseVastQuantities(document []byte, empty runtime.Object) error {
	var spoilt []byte
	copied := 0
	for i := 1; i < len(document); i++ {
		if start, ok := vastExponent(document, i); ok {
			spoilt, copied = append(append(spoilt, document[copied:start]...), overflow...), start
		}
	}
	if spoilt == nil {
		return nil
	}
	if err := strict.Unmarshal(append(spoilt, document[copied:]...), empty.DeepCopyObject()); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), overflow, ""))
	}
	return nil
}

// vastExponent reports whether a value ends in one whose "e" is at i, and where its digits start.
func vastExponent(text []byte, i int) (start int, ok bool) {
	if text[i] != 'e' && text[i] != 'E' || !isOneOf(text, i-1, `0123456789.+-" `) {
		return 0, false
	}
	if start = i + 1; isOneOf(text, start, "+-") {
		start++
	}
	end := start
	for isOneOf(text, end, "0123456789") {
		end++
	}
	return start, end-start >= vastDigits && isOneOf(text, end, "\",]} \t\r\n")
}

func isOneOf(text []byte, i int, set string) bool {
	return i < len(text) && strings.IndexByte(set, text[i]) >= 0
}
