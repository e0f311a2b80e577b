package kinds

import (
	"errors"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/internal/quantity"
	"github.com/stencil-scheduler/stencil/internal/strict"
)

// Native reports whether the kind is Kubernetes' own. The API server holds any other as JSON.
func (k Kind) Native() bool { return clientgoscheme.Scheme.Recognizes(k.GroupVersionKind()) }

// Decode returns an object as the API server would hold it, with its defaults. An unknown field is an error.
func (k Kind) Decode(text []byte) (client.Object, error) {
	if created, err := Scheme.New(k.GroupVersionKind()); err == nil {
		if err := quantity.Check(text, created); err != nil {
			return nil, err
		}
		if err := strict.Unmarshal(text, created); err != nil {
			return nil, err
		}
		if object, ok := created.(client.Object); ok && k.Native() {
			apiserver.Default(object)
			object.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind())
			return object, nil
		}
	}
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(text, &object.Object); err != nil {
		return nil, err
	}
	object.SetGroupVersionKind(k.GroupVersionKind())
	if k.schema == nil {
		return object, nil
	}
	var faults []error
	for _, path := range pruning.PruneWithOptions(object.Object, k.schema(), true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		faults = append(faults, &strict.FieldError{Path: path, Err: fmt.Errorf("unknown field %q", path)})
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, k.schema())
	defaulting.Default(object.Object, k.schema())
	return object, errors.Join(faults...)
}
