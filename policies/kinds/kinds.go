// Package kinds describes the kinds of object that a rule can judge: those that
// Stencil knows by itself, and those that a CRD or a cluster describes.
package kinds

import (
	"fmt"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes one kind of object. Its JSON is part of the installed record.
type Kind struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	// Resource is the plural in the kind's URL.
	Resource string `json:"resource"`
	// ClusterScoped kinds are judged everywhere.
	ClusterScoped bool `json:"clusterScoped,omitempty"`
	// PodTemplates are the paths to what has a pod's metadata and spec. That of a pod itself is empty.
	PodTemplates []Path `json:"podTemplates,omitempty"`

	// schema, if set, gives that of a kind which a CRD defines.
	schema func() *schema.Structural
}

// Name is how a rule names the kind beyond doubt: "Job", "PodGroup", "RayCluster.ray.io".
func (k Kind) Name() string {
	if first := Set(nil).candidates(k.Kind); len(first) > 0 && first[0].Group == k.Group {
		return k.Kind
	}
	return k.GroupKind().String()
}

// GroupKind is the kind at any version.
func (k Kind) GroupKind() runtimeschema.GroupKind {
	return runtimeschema.GroupKind{Group: k.Group, Kind: k.Kind}
}

// GroupVersionKind is the kind at the version that rules see.
func (k Kind) GroupVersionKind() runtimeschema.GroupVersionKind {
	return k.GroupKind().WithVersion(k.Version)
}

// GroupVersionResource is the resource at the version that rules see.
func (k Kind) GroupVersionResource() runtimeschema.GroupVersionResource {
	return runtimeschema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// Is reports whether a name, with or without a group, may mean the kind.
func (k Kind) Is(name string) bool { return name == k.Kind || name == k.GroupKind().String() }

// Set is the kinds that rules name besides the built-in ones.
type Set []Kind

// Named finds a kind. A built-in one goes first.
func (s Set) Named(name string) (Kind, bool) {
	found := s.candidates(name)
	if len(found) == 0 {
		return Kind{}, false
	}
	return found[0], true
}

func (s Set) candidates(name string) (found []Kind) {
	for _, list := range []Set{builtIn, s} {
		for _, k := range list {
			if k.Is(name) {
				found = append(found, k)
			}
		}
	}
	return found
}

// Finder returns the kinds that a name may mean, one for each API group.
type Finder func(name string) ([]Kind, error)

// Find is a Finder.
func (s Set) Find(name string) ([]Kind, error) { return s.candidates(name), nil }

// Unchecked is a Finder for where no object of a custom kind will be judged. It
// takes any name for a kind with pod templates, and with any fields.
func Unchecked(name string) ([]Kind, error) {
	kind := runtimeschema.ParseGroupKind(name)
	return []Kind{{Group: kind.Group, Kind: kind.Kind, PodTemplates: []Path{"spec.template"}}}, nil
}

// Resolve returns the built-in kind of a name, or else the one that the first finder to know it gives.
func Resolve(name string, finders ...Finder) (Kind, error) {
	if kind, ok := Set(nil).Named(name); ok {
		return kind, nil
	}
	for _, find := range finders {
		switch found, err := find(name); {
		case err != nil:
			return Kind{}, fmt.Errorf("%q is no kind that Stencil knows, such as Job or PodGroup, no CRD among the files defines it, and the cluster cannot tell: %w", name, err)
		case len(found) == 1 || len(found) > 1 && found[0].Group == "": // The core group has no name to tell it by.
			return found[0], nil
		case len(found) > 1:
			return Kind{}, fmt.Errorf("%q is in several API groups: write %s", name, strings.Join(names(found), " or "))
		}
	}
	return Kind{}, fmt.Errorf("%q is no kind that Stencil knows, such as Job or PodGroup, and neither the cluster nor a CRD among the files defines it", name)
}

func names(kinds []Kind) []string {
	all := make([]string, len(kinds))
	for i, k := range kinds {
		all[i] = k.Name()
	}
	return all
}
