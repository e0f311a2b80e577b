package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/client-go/discovery"
)

// FromCRD describes the kind that a CRD defines, at the version that a cluster would prefer.
func FromCRD(crd *apiextensionsv1.CustomResourceDefinition) (Kind, error) {
	served := slices.DeleteFunc(slices.Clone(crd.Spec.Versions), func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !v.Served || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil
	})
	if len(served) == 0 || crd.Spec.Group == "" || crd.Spec.Names.Kind == "" || crd.Spec.Names.Plural == "" {
		return Kind{}, errors.New("a CRD needs a group, a kind, a plural, and a served version with a schema")
	}
	preferred := slices.MaxFunc(served, func(a, b apiextensionsv1.CustomResourceDefinitionVersion) int {
		return version.CompareKubeAwareVersionStrings(a.Name, b.Name)
	})
	return Kind{
		Group: crd.Spec.Group, Version: preferred.Name, Kind: crd.Spec.Names.Kind, Resource: crd.Spec.Names.Plural,
		ClusterScoped: crd.Spec.Scope == apiextensionsv1.ClusterScoped,
	}.withSchema(preferred.Schema.OpenAPIV3Schema)
}

func (k Kind) withSchema(props *apiextensionsv1.JSONSchemaProps) (Kind, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, &internal, nil); err != nil {
		return k, err
	}
	structural, err := schema.NewStructural(&internal)
	if err != nil {
		return k, fmt.Errorf("the schema of %s: %w", k.Kind, err)
	}
	k.schema, k.PodTemplates = func() *schema.Structural { return structural }, templatesOf(structural)
	return k, nil
}

// InCluster is a Finder that asks a cluster. It reads only what every user may.
func InCluster(client discovery.DiscoveryInterface) Finder {
	served := sync.OnceValues(func() ([]*metav1.APIResourceList, error) {
		lists, err := discovery.ServerPreferredResources(client)
		if discovery.IsGroupDiscoveryFailedError(err) {
			err = nil // An aggregated API that is down defines no custom kind.
		}
		return lists, err
	})
	return func(name string) (found []Kind, err error) {
		lists, err := served()
		for _, list := range lists {
			gv, _ := runtimeschema.ParseGroupVersion(list.GroupVersion) // Discovery has parsed it already.
			for _, r := range list.APIResources {
				k := Kind{Group: gv.Group, Version: gv.Version, Kind: r.Kind, Resource: r.Name, ClusterScoped: !r.Namespaced}
				if !k.Is(name) {
					continue
				}
				if k, err = k.withPublishedSchema(client); err != nil {
					return nil, err
				}
				found = append(found, k)
			}
		}
		return found, err
	}
}

func (k Kind) withPublishedSchema(client discovery.DiscoveryInterface) (Kind, error) {
	if Scheme.Recognizes(k.GroupVersionKind()) {
		return k, nil
	}
	published, err := (&resolver.ClientDiscoveryResolver{Discovery: client}).ResolveSchema(k.GroupVersionKind())
	if err != nil {
		return k, err
	}
	text, err := json.Marshal(published)
	if err != nil {
		return k, err
	}
	var props apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(text, &props); err != nil {
		return k, err
	}
	return k.withSchema(&props)
}
