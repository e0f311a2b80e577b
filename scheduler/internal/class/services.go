package class

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// serviceSelectors counts the Services' selectors in each namespace, by their keys and then by their values.
type serviceSelectors map[string]map[string]*selectorShape

// selectorShape is the selectors that have the same keys. A namespace has few shapes, however many Services.
type selectorShape struct {
	keys     []string
	services map[string]int
}

func (s serviceSelectors) count(namespace string, selector *metav1.LabelSelector, delta int) {
	if selector == nil || len(selector.MatchLabels) == 0 {
		return
	}
	keys := slices.Sorted(maps.Keys(selector.MatchLabels))
	name := strings.Join(keys, ",")
	if s[namespace] == nil {
		s[namespace] = map[string]*selectorShape{}
	}
	shape := s[namespace][name]
	if shape == nil {
		shape = &selectorShape{keys, map[string]int{}}
		s[namespace][name] = shape
	}
	values, _ := shape.valuesIn(selector.MatchLabels)
	shape.services[values] += delta
	if shape.services[values] == 0 {
		delete(shape.services, values)
	}
	if len(shape.services) == 0 {
		delete(s[namespace], name)
	}
	if len(s[namespace]) == 0 {
		delete(s, namespace)
	}
}

// valuesIn reports false if one of the keys is missing.
func (s *selectorShape) valuesIn(set labels.Set) (string, bool) {
	var values strings.Builder
	for _, key := range s.keys {
		value, ok := set[key]
		if !ok {
			return "", false
		}
		values.WriteString(value + ",")
	}
	return values.String(), true
}

// listerFor returns a lister of one Service, which has the selectors of all that select the pod.
func (s serviceSelectors) listerFor(pod *v1.Pod) corelisters.ServiceLister {
	merged := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}, Spec: v1.ServiceSpec{Selector: map[string]string{}}}
	for _, shape := range s[pod.Namespace] {
		if values, ok := shape.valuesIn(pod.Labels); ok && shape.services[values] > 0 {
			for _, key := range shape.keys {
				merged.Spec.Selector[key] = pod.Labels[key]
			}
		}
	}
	store := newStore()
	_ = store.Add(merged) // It fails only on an object without metadata.
	return corelisters.NewServiceLister(store)
}
