package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/apiserver/pkg/cel/mutation"
)

// Patch checks an expression that gives a JSON patch, and as much of that patch
// as is known before it runs. The API server refuses a pod whose patch adds an
// unknown field or a value of the wrong type, whatever the failure policy.
func (s *Scope) Patch(source string) error {
	env, err := s.env.Extend(common.ResolverEnvOption(&mutation.DynamicTypeResolver{}), library.JSONPatch())
	if err != nil {
		return err
	}
	checked, err := check(env, source, cel.ListType(cel.ObjectType(mutation.JSONPatchTypeName)))
	if err != nil {
		return err
	}
	tree := checked.NativeRep()
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.StructKind)) {
		if e.AsStruct().TypeName() != mutation.JSONPatchTypeName {
			continue
		}
		if err := s.checkOperation(tree, parts(e)); err != nil {
			at := tree.SourceInfo().GetStartLocation(e.ID())
			return &Error{Line: at.Line(), Column: at.Column() + 1, Message: err.Error()}
		}
	}
	return nil
}

func (s *Scope) checkOperation(tree *ast.AST, fields map[string]ast.Expr) error {
	if op, known := literal(fields["op"]); known && !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, op) {
		return fmt.Errorf("%q is no operation of JSON Patch", op)
	}
	if path, known := literal(fields["path"]); known {
		return s.checkValue(tree, path, fields["value"])
	}
	return nil
}

// checkValue checks that a pod has the place, and that the value, if any, fits it.
func (s *Scope) checkValue(tree *ast.AST, path string, value ast.Expr) error {
	place := typeAt(s.object, path)
	if place == nil {
		return fmt.Errorf("a pod has no %q", path)
	}
	if value == nil {
		return nil
	}
	if got, want := shape(tree.GetType(value.ID())), shape(place.CelType()); got != "" && want != "" && got != want {
		return fmt.Errorf("%q takes %s, not %s", path, want, got)
	}
	var err error
	inside := parts(value)
	for _, step := range slices.Sorted(maps.Keys(inside)) {
		err = cmp.Or(err, s.checkValue(tree, path+"/"+Escape(step), inside[step]))
	}
	return err
}

// parts returns what a list, map or object literal holds, by index or key.
func parts(e ast.Expr) map[string]ast.Expr {
	found := map[string]ast.Expr{}
	switch e.Kind() {
	case ast.ListKind:
		for i, item := range e.AsList().Elements() {
			found[strconv.Itoa(i)] = item
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			if key, known := literal(entry.AsMapEntry().Key()); known {
				found[key] = entry.AsMapEntry().Value()
			}
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			found[field.AsStructField().Name()] = field.AsStructField().Value()
		}
	default:
	}
	return found
}

func literal(e ast.Expr) (text string, known bool) {
	if e != nil && e.Kind() == ast.LiteralKind {
		text, known = e.AsLiteral().Value().(string)
	}
	return text, known
}

// shape names the JSON type of a CEL type, or is empty if it may vary.
func shape(t *cel.Type) string {
	switch t.Kind() {
	case cel.StringKind:
		return "a string"
	case cel.BoolKind:
		return "a bool"
	case cel.IntKind, cel.UintKind, cel.DoubleKind:
		return "a number"
	case cel.ListKind:
		return "a list"
	case cel.MapKind, cel.StructKind:
		return "an object"
	default:
		return ""
	}
}

// Escape makes a key one step of a JSON pointer.
func Escape(key string) string { return strings.NewReplacer("~", "~0", "/", "~1").Replace(key) }

// typeAt follows a JSON pointer. It returns nil if t has no such place.
func typeAt(t *apiservercel.DeclType, pointer string) *apiservercel.DeclType {
	steps, ok := strings.CutPrefix(pointer, "/")
	if !ok {
		return nil
	}
	for step := range strings.SplitSeq(steps, "/") {
		_, err := strconv.ParseUint(step, 10, 31)
		switch {
		case t.IsMap(), t.IsList() && (err == nil || step == "-"):
			t = t.ElemType
		case t.IsObject() && t.Fields[step] != nil:
			t = t.Fields[step].Type
		default:
			return nil
		}
	}
	return t
}
