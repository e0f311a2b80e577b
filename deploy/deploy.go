// Package deploy holds Stencil's install manifests. The Helm chart in chart/
// is their one source: install.yaml is rendered from it, and is what the
// kustomize base in this folder applies.
package deploy

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:generate go run ./internal/crds
//go:generate go run ./internal/render

// Install is the text of install.yaml: the whole install, with default values.
//
//go:embed install.yaml
var Install string

// Objects returns the objects of install.yaml, in an order in which they can
// be created.
func Objects() ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(Install)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("install.yaml: %w", err)
		}
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}
