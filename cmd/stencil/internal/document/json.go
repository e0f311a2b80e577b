package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"
)

// splitJSON splits a series of JSON objects, as jq writes them. YAML may start
// like one too, so the error is that of the next document only if isJSON is set.
func splitJSON(text []byte) (series []Document, isJSON bool, err error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, false, nil
	}
	decoder, line := json.NewDecoder(bytes.NewReader(text)), 1
	for {
		var value json.RawMessage
		from := decoder.InputOffset()
		err := decoder.Decode(&value)
		switch {
		case errors.Is(err, io.EOF):
			return series, true, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return series, true, errors.New("the file is cut short")
		case err != nil:
			sound := soundPart(text[from:])
			// As YAML, one document of that size would be refused for its size instead.
			tooLarge := len(text) > maxObjectMiB<<20 && len(series) == 0 && !bytes.Contains(text, []byte("\n---")) && !bytes.Contains(text, []byte("\n"+flowOpening))
			return series, len(series) > 1 || len(sound) > maxObjectMiB<<20 || tooLarge, &Error{Place{line + lineEnds(sound), columnAt(text, int(from)+len(sound))}, err}
		}
		line += lineEnds(text[from:decoder.InputOffset()])
		series = append(series, Document{JSON: value, Line: line - lineEnds(value)})
	}
}

// soundPart returns what comes before a syntax error. A Decoder's own offset is not exact.
func soundPart(text []byte) []byte {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
		return text[:max(0, syntax.Offset-1)]
	}
	return nil
}

func columnAt(text []byte, offset int) int {
	return 1 + utf8.RuneCount(text[bytes.LastIndexByte(text[:offset], '\n')+1:offset])
}

func lineEnds(text []byte) int { return bytes.Count(text, []byte("\n")) }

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
