package kinds

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// CELType describes the kind's JSON to CEL. It is dyn if nothing is known of it.
// The API server's own derivation would not do: it has timestamps where a
// policy gets strings, and leaves out the fields that have no schema.
func (k Kind) CELType() *apiservercel.DeclType {
	if t, typed := Scheme.AllKnownTypes()[k.GroupVersionKind()]; typed {
		return TypeOf(t)
	}
	if k.schema == nil {
		return apiservercel.DynType
	}
	t := typeOfSchema(k.schema())
	if t.IsObject() {
		maps.Copy(t.Fields, fieldsOf(reflect.TypeFor[metav1.PartialObjectMetadata]()))
	}
	return t
}

// PodTemplateType describes a pod template to CEL.
func PodTemplateType() *apiservercel.DeclType {
	return TypeOf(reflect.TypeFor[corev1.PodTemplateSpec]())
}

// TypeOf describes the JSON form of a Go type.
func TypeOf(t reflect.Type) *apiservercel.DeclType {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return apiservercel.DynType // quantities, times, int-or-string
	}
	switch t.Kind() {
	case reflect.Pointer:
		return TypeOf(t.Elem())
	case reflect.String:
		return apiservercel.StringType
	case reflect.Bool:
		return apiservercel.BoolType
	case reflect.Int32, reflect.Int64:
		return apiservercel.IntType
	case reflect.Slice:
		return apiservercel.NewListType(TypeOf(t.Elem()), -1)
	case reflect.Map:
		return apiservercel.NewMapType(apiservercel.StringType, TypeOf(t.Elem()), -1)
	case reflect.Struct:
		// With one name wherever it is used, containers and initContainers can be joined.
		return apiservercel.NewObjectType(path.Base(path.Dir(t.PkgPath()))+"."+t.String(), fieldsOf(t))
	default:
		return apiservercel.DynType
	}
}

func fieldsOf(t reflect.Type) map[string]*apiservercel.DeclField {
	fields := map[string]*apiservercel.DeclField{}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			maps.Copy(fields, fieldsOf(f.Type))
		case name != "" && name != "-":
			fields[name] = apiservercel.NewDeclField(name, TypeOf(f.Type), false, nil, nil)
		}
	}
	return fields
}

func typeOfSchema(s *schema.Structural) *apiservercel.DeclType {
	switch {
	case s == nil || s.XPreserveUnknownFields || s.XIntOrString || s.XEmbeddedResource:
		return apiservercel.DynType
	case s.Type == "string":
		return apiservercel.StringType
	case s.Type == "boolean":
		return apiservercel.BoolType
	case s.Type == "integer":
		return apiservercel.IntType
	case s.Type == "array":
		return apiservercel.NewListType(typeOfSchema(s.Items), -1)
	case s.AdditionalProperties != nil:
		return apiservercel.NewMapType(apiservercel.StringType, typeOfSchema(s.AdditionalProperties.Structural), -1)
	case len(s.Properties) > 0:
		fields := map[string]*apiservercel.DeclField{}
		for name, property := range s.Properties {
			fields[name] = apiservercel.NewDeclField(name, typeOfSchema(&property), false, nil, nil)
		}
		return apiservercel.NewObjectType("object", fields)
	default:
		return apiservercel.DynType // A number may come as an int or a double.
	}
}
