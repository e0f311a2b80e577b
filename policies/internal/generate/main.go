// Generate writes what is derived from the built-in rules: the manifests in
// deploy/chart/admission and the reference pages. It runs in policies/.
package main

import (
	"bytes"
	_ "embed"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

//go:embed reference.md.tmpl
var reference string

func main() {
	if err := errors.Join(
		writeManifests("policy.yaml", configv1alpha1.ModePolicy, ""),
		writeManifests("webhook.yaml", configv1alpha1.ModeWebhook, configv1alpha1.CertificatesBuiltIn),
		writeManifests("webhook-cert-manager.yaml", configv1alpha1.ModeWebhook, configv1alpha1.CertificatesCertManager),
		writeReference("rules.md", slices.Concat(rules.Fixed(), rules.Live())),
		writeReference("pack.md", rules.Pack()),
	); err != nil {
		log.Fatal(err)
	}
}

func writeManifests(name string, mode configv1alpha1.AdmissionMode, certificates configv1alpha1.CertificateSource) error {
	catalogue, err := policies.New(policies.Config{Admission: configv1alpha1.Admission{Webhook: configv1alpha1.Webhook{Certificates: certificates}}})
	if err != nil {
		return err
	}
	objects, err := catalogue.Objects(mode)
	if err != nil {
		return err
	}
	out := bytes.NewBufferString("# Code generated from policies/internal/rules by \"make generate\". DO NOT EDIT.\n")
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return write("../deploy/chart/admission/"+name, out.Bytes())
}

func writeReference(name string, of []configv1alpha1.RuleFile) error {
	page, err := template.New("").Funcs(template.FuncMap{"join": strings.Join, "json": compact}).Parse(reference)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := page.ExecuteTemplate(&out, name, of); err != nil {
		return err
	}
	return write("../docs/reference/"+name, out.Bytes())
}

// compact writes JSON for a cell of a table.
func compact(value any) (string, error) {
	text, err := render.ReadableJSON(value)
	return "`" + strings.ReplaceAll(text, "|", `\|`) + "`", err
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
