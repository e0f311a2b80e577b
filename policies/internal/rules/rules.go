// Package rules holds the built-in admission rules, one to a YAML file.
//
// A file has a mutation or a validation, in the form that the config file takes,
// and examples, which are its tests and appear on the reference page. To add a
// rule, add a file and run "make generate".
package rules

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

//go:embed *.yaml
var files embed.FS

// Rule is the content of one file. It has a Mutation or a Validation.
type Rule struct {
	Mutation   *configv1alpha1.Mutation   `json:"mutation,omitempty"`
	Validation *configv1alpha1.Validation `json:"validation,omitempty"`
	Examples   []Example                  `json:"examples"`
}

// Example is a request and what its rule alone makes of it. Objects need only a
// kind and the fields that matter.
type Example struct {
	Name string `json:"name"`
	// NamespaceLabels are in addition to the one that enables scheduling.
	NamespaceLabels map[string]string    `json:"namespaceLabels,omitempty"`
	Object          runtime.RawExtension `json:"object"`
	// OldObject makes the request an update.
	OldObject runtime.RawExtension `json:"oldObject,omitzero"`

	// Unprivileged makes it the request of a user to whom the authorizer grants nothing.
	Unprivileged bool `json:"unprivileged,omitempty"`

	// Changes is what a mutation does, as a JSON merge patch.
	Changes runtime.RawExtension `json:"changes,omitzero"`
	// Message is a validation's complaint.
	Message string `json:"message,omitempty"`
}

// All returns the rules in the order of their files' names. Callers must not
// change them.
func All() []Rule { return all() }

// The files are part of the program, so one that does not load is a bug.
var all = sync.OnceValue(func() []Rule {
	rules, err := load(files)
	if err != nil {
		panic(err)
	}
	return rules
})

func load(dir fs.FS) ([]Rule, error) {
	names, err := fs.Glob(dir, "*.yaml")
	if err != nil {
		return nil, err
	}
	rules := make([]Rule, len(names))
	for i, name := range names {
		data, err := fs.ReadFile(dir, name)
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(data, &rules[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if (rules[i].Mutation == nil) == (rules[i].Validation == nil) {
			return nil, fmt.Errorf("%s: want either a mutation or a validation", name)
		}
	}
	return rules, nil
}
