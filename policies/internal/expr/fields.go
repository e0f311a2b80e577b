package expr

import "slices"

// Field is one directly under an object's metadata or spec.
type Field struct{ Section, Name string }

// ObjectFields returns the only fields of the object that the sources read. It
// reports false if they may read more of it, or the request.
func ObjectFields(sources ...string) (fields []Field, ok bool) {
	for _, source := range sources {
		tokens := scan(source)
		for i, t := range tokens {
			if !t.identifier || selected(tokens[:i]) {
				continue
			}
			if t.text == "request" {
				return nil, false
			}
			if t.text != "object" {
				continue
			}
			section, rest := selection(tokens[i+1:])
			name, _ := selection(rest)
			if name == "" || section != "metadata" && section != "spec" {
				return nil, false
			}
			if field := (Field{section, name}); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields, true
}

// selection reads ".name" or ".?name". The name is empty if the tokens start
// otherwise, or with a method call.
func selection(tokens []token) (name string, rest []token) {
	if len(tokens) < 2 || tokens[0].text != "." {
		return "", nil
	}
	if tokens = tokens[1:]; tokens[0].text == "?" {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 || !tokens[0].identifier || len(tokens) > 1 && tokens[1].text == "(" {
		return "", nil
	}
	return tokens[0].text, tokens[1:]
}
