package expr

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"

	apiservercel "k8s.io/apiserver/pkg/cel"
)

// declType describes the JSON form of an API type to CEL. The API server derives
// the same from OpenAPI; the Go types give it with no cluster at hand.
func declType(t reflect.Type) *apiservercel.DeclType {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return apiservercel.DynType // quantities, times, int-or-string
	}
	switch t.Kind() {
	case reflect.Pointer:
		return declType(t.Elem())
	case reflect.String:
		return apiservercel.StringType
	case reflect.Bool:
		return apiservercel.BoolType
	case reflect.Int32, reflect.Int64:
		return apiservercel.IntType
	case reflect.Slice:
		return apiservercel.NewListType(declType(t.Elem()), -1)
	case reflect.Map:
		return apiservercel.NewMapType(apiservercel.StringType, declType(t.Elem()), -1)
	case reflect.Struct:
		return apiservercel.NewObjectType("object", declFields(t))
	default:
		return apiservercel.DynType
	}
}

func declFields(t reflect.Type) map[string]*apiservercel.DeclField {
	fields := map[string]*apiservercel.DeclField{}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			maps.Copy(fields, declFields(f.Type))
		case name != "" && name != "-":
			fields[name] = apiservercel.NewDeclField(name, declType(f.Type), false, nil, nil)
		}
	}
	return fields
}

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
