package gang

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/internal/quantity"
)

// invalidAnnotation carries Group.Invalid on a decoded PodGroup, and so into a
// simulation and a saved snapshot. It is never written to the cluster.
const invalidAnnotation = "stencil.sh/invalid"

// Decode reads a custom object, as the API server has it, into an empty one. A
// schema can admit what the Go type cannot hold or would take hours to parse,
// such as the quantities 1e1.5 and 1e-999999999. The error then names the field.
//
// For a PodGroup that is no error. It gets the fields that can be read, so that its
// running members keep their queue and their minimum, and its Group is Invalid.
func Decode(document []byte, into client.Object) error {
	err := quantity.Unmarshal(document, into)
	if _, isGroup := GroupOf(into); !isGroup {
		return err
	}
	if err == nil {
		delete(into.GetAnnotations(), invalidAnnotation)
		return nil
	}
	salvage(document, into)
	annotations := map[string]string{}
	maps.Copy(annotations, into.GetAnnotations())
	annotations[invalidAnnotation] = fmt.Sprintf("%.500s", err)
	into.SetAnnotations(annotations)
	return nil
}

// salvage decodes each section, such as the spec, or else each of its fields that can be.
func salvage(document []byte, into any) {
	target := reflect.ValueOf(into).Elem()
	target.SetZero()
	merge := func(part map[string]any) bool {
		text, err := json.Marshal(part)
		// A decoder that fails leaves a part of its work behind, so it gets a spare object first.
		return err == nil && quantity.Unmarshal(text, reflect.New(target.Type()).Interface()) == nil && quantity.Unmarshal(text, into) == nil
	}
	for name, section := range fieldsOf(document) {
		if merge(map[string]any{name: section}) {
			continue
		}
		for field, value := range fieldsOf(section) {
			merge(map[string]any{name: map[string]any{field: value}})
		}
	}
}

func fieldsOf(object []byte) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(object, &fields) // What is no object has no fields.
	return fields
}
