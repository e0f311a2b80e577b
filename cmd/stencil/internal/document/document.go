// Package document gives each YAML or JSON document of a file as JSON, with the
// meaning that kubectl gives it.
package document

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxObjectMiB bounds what is parsed at once, which can take 200 times its size.
	// An API server takes objects of up to 3 MiB.
	maxObjectMiB = 16
	// maxAliasMiB bounds the text that the YAML aliases of one file add.
	maxAliasMiB = 16
	// maxDepth bounds the nesting of maps and lists.
	maxDepth = 100
)

var (
	errTooLarge = fmt.Errorf("larger than the limit of %d MiB for one object; a longer list must be laid out as kubectl get writes it", maxObjectMiB)
	errTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
)

// Document is one document of a file.
type Document struct {
	// JSON is "null" for an empty document.
	JSON []byte
	// Line is where it starts.
	Line int
	// Items, if set, gives the field "items" of a long list, which JSON then has empty.
	// It can be read until the next document is.
	Items iter.Seq2[[]byte, error]
}

// ReadText returns a file's text as UTF-8, and refuses more than limitMiB mebibytes.
func ReadText(r io.Reader, limitMiB int64) ([]byte, error) {
	limited := &io.LimitedReader{R: r, N: limitMiB<<20 + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if limited.N == 0 {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limitMiB)
	}
	// Files that were joined bring their marks along.
	if mark := []byte("\n\ufeff"); bytes.Contains(text, mark) {
		text = bytes.ReplaceAll(text, mark, []byte("\n"))
	}
	return text, err
}

// All gives the documents of a text, up to the first that has a fault.
func All(text []byte) iter.Seq2[Document, error] {
	series, isJSON, err := splitJSON(text)
	if !isJSON {
		return yamlDocuments(text)
	}
	return func(yield func(Document, error) bool) {
		for _, d := range series {
			if jsonDepth(d.JSON) > maxDepth {
				err = errTooDeep
				break
			}
			if !yield(d, nil) {
				return
			}
		}
		if err != nil {
			yield(Document{}, err)
		}
	}
}

// CheckSize refuses the JSON of an object that is too large to decode.
func CheckSize(object []byte) error {
	if len(object) > maxObjectMiB<<20 {
		return errTooLarge
	}
	return nil
}
