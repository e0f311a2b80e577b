// Package textfile reads text as people's editors and shells save it.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns r's text as UTF-8 with Unix line ends and no byte order mark.
// It takes UTF-8 and UTF-16, and refuses more than limitMiB mebibytes.
func Read(r io.Reader, limitMiB int64) ([]byte, error) {
	limit := limitMiB << 20
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limitMiB)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked(raw).NewDecoder()), raw)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not a text file")
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", number)
		}
	}
	return text, nil
}

// unmarked returns the encoding of a file that has no byte order mark. YAML
// and JSON start with an ASCII character, which in UTF-16 has a zero byte.
func unmarked(raw []byte) encoding.Encoding {
	switch {
	case len(raw) >= 2 && raw[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case len(raw) >= 2 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}
