// Crds writes the CRDs of api/v1alpha1 to crds/, and a copy to the chart. It
// runs in deploy/.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const header = `# Code generated from api/v1alpha1 by "make generate". DO NOT EDIT.` + "\n---\n"

// manifest is a CRD without its status.
type manifest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec apiextensionsv1.CustomResourceDefinitionSpec `json:"spec"`
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	generator := exec.Command("go", "run", "sigs.k8s.io/controller-tools/cmd/controller-gen",
		"crd", "paths=../api/v1alpha1", "output:stdout")
	generator.Stderr = os.Stderr
	out, err := generator.Output()
	if err != nil {
		return fmt.Errorf("controller-gen: %w", err)
	}
	for decoder := yamlutil.NewYAMLToJSONDecoder(bytes.NewReader(out)); ; {
		var crd manifest
		if err := decoder.Decode(&crd); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := write(crd); err != nil {
			return err
		}
	}
}

func write(crd manifest) error {
	for _, version := range crd.Spec.Versions {
		properties := version.Schema.OpenAPIV3Schema.Properties
		properties["spec"] = tighten(properties["spec"])
	}
	text, err := yaml.Marshal(crd)
	if err != nil {
		return err
	}
	name := crd.Spec.Group + "_" + crd.Spec.Names.Plural + ".yaml"
	for _, dir := range []string{"crds", filepath.Join("chart", "crds")} {
		if err := os.WriteFile(filepath.Join(dir, name), append([]byte(header), text...), 0o644); err != nil {
			return err
		}
	}
	return nil
}
