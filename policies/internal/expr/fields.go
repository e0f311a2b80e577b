package expr

import "slices"

// Field is one directly under an object's metadata or spec.
type Field struct {
	Section, Name string
	// Member, if set, is all that is read of each item of a list.
	Member string
	// Presence says that only "has" looks at the field.
	Presence bool
}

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
			name, rest := selection(rest)
			if name == "" || section != "metadata" && section != "spec" {
				return nil, false
			}
			presence := i > 1 && tokens[i-2].text == "has" && tokens[i-1].text == "(" && len(rest) > 0 && rest[0].text == ")"
			if field := (Field{section, name, onlyMember(rest), presence}); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields, true
}

// onlyMember reads ".map(x, ...)" or ".exists(x, ...)", perhaps after ".orValue([])".
// It returns the member of x that is read, if nothing else of x is.
func onlyMember(tokens []token) (only string) {
	tokens, _ = cutPrefix(tokens, ".", "orValue", "(", "[", "]", ")")
	macro, ok := cutPrefix(tokens, ".", "map", "(")
	if !ok {
		macro, ok = cutPrefix(tokens, ".", "exists", "(")
	}
	if !ok || len(macro) < 2 {
		return ""
	}
	item, depth, commas := macro[0].text, 1, 0
	for i := 1; i < len(macro); i++ {
		switch macro[i].text {
		case item:
			member, _ := selection(macro[i+1:])
			if member == "" || only != "" && member != only {
				return ""
			}
			only = member
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		case ",":
			if depth == 1 {
				commas++
			}
		}
		if depth == 0 && commas == 1 { // With more, a second variable may stand for the item.
			return only
		} else if depth == 0 {
			break
		}
	}
	return ""
}

func cutPrefix(tokens []token, texts ...string) (rest []token, found bool) {
	if len(tokens) < len(texts) || !slices.EqualFunc(tokens[:len(texts)], texts, func(t token, text string) bool { return t.text == text }) {
		return tokens, false
	}
	return tokens[len(texts):], true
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
