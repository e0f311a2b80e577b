package kinds

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// Path leads to the pod templates in an object: "spec.workers[*].template".
// [*] stands for each item of a list, or each value of a map.
type Path string

const each = "[*]"

var pathForm = regexp.MustCompile(`^[\w-]+(\[\*\])*(\.[\w-]+(\[\*\])*)*$`)

// Valid reports whether a path that a user wrote is of that form.
func (p Path) Valid() bool { return pathForm.MatchString(string(p)) }

// Legs returns the fields before, between and after each [*].
func (p Path) Legs() (legs [][]string) {
	for leg := range strings.SplitSeq(string(p), each) {
		legs = append(legs, strings.FieldsFunc(leg, func(r rune) bool { return r == '.' }))
	}
	return legs
}

// MayHave reports whether the kind is a custom one whose schema allows something at the path.
func (k Kind) MayHave(path Path) bool {
	if Scheme.Recognizes(k.GroupVersionKind()) {
		return false
	}
	t := k.CELType()
	for step := range strings.SplitSeq(strings.ReplaceAll(string(path), each, "."+each), ".") {
		switch {
		case t == apiservercel.DynType:
			return true
		case t.IsMap() || t.IsList() && step == each:
			t = t.ElemType
		case t.IsObject() && t.Fields[step] != nil:
			t = t.Fields[step].Type
		default:
			return false
		}
	}
	return !t.IsList()
}

// templatesOf finds whatever has spec.containers, below the root and outside the status.
func templatesOf(root *schema.Structural) (paths []Path) {
	var visit func(s *schema.Structural, path Path)
	visit = func(s *schema.Structural, path Path) {
		switch {
		case s == nil || !path.Valid():
		case s.Properties["spec"].Properties["containers"].Type == "array":
			paths = append(paths, path)
		case s.Items != nil:
			visit(s.Items, path+each)
		case s.AdditionalProperties != nil:
			visit(s.AdditionalProperties.Structural, path+each)
		default:
			for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
				if !strings.Contains(name, ".") {
					visit(new(s.Properties[name]), path+"."+Path(name))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(root.Properties)) {
		if name != "status" {
			visit(new(root.Properties[name]), Path(name))
		}
	}
	return paths
}
