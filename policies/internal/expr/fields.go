package expr

import "slices"

// Field is one directly under an object's metadata or spec.
type Field struct {
	Section, Name string
	// Member, if set, is all that is read of each item of a list.
	Member string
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
			if field := (Field{section, name, mappedMember(rest)}); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields, true
}

// mappedMember reads ".map(x, x.member ...)", perhaps after ".orValue([])". It
// is empty if the tokens start otherwise, or if x has any further use.
func mappedMember(tokens []token) string {
	tokens, _ = cutPrefix(tokens, ".", "orValue", "(", "[", "]", ")")
	tokens, ok := cutPrefix(tokens, ".", "map", "(")
	if !ok || len(tokens) == 0 {
		return ""
	}
	item := tokens[0].text
	if tokens, ok = cutPrefix(tokens, item, ",", item); !ok {
		return ""
	}
	member, rest := selection(tokens)
	depth := 1
	for _, t := range rest {
		switch t.text {
		case item:
			return ""
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return member
			}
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
