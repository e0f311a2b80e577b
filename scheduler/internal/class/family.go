package class

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Family is the classes that differ only in how much they request, as a vertical autoscaler makes them.
type Family struct {
	// NodeKey is the same for families with the same node selectors, tolerations and required features.
	NodeKey string
	// Classes counts those that are kept.
	Classes int

	key string
	// These are as of the registry's generation in refreshed.
	defaultSelector string
	defaultSpread   Spread
	replicas        labels.Selector
	refreshed       uint64
}

func (f *Family) refresh(r *Registry, exemplar *v1.Pod) {
	selector := r.selectors.defaultFor(exemplar)
	f.refreshed, f.defaultSelector, f.defaultSpread, f.replicas = r.generation, selector.String(), defaultSpread(r.plugins.Profile, selector), nil
	if len(exemplar.OwnerReferences) > 0 && !selector.Empty() {
		f.replicas = selector
	}
}

// CountsLike reports whether the spread and affinity of two classes count the same pods, in the same domains.
func (c *Class) CountsLike(other *Class) bool {
	return c.Family == other.Family && c.defaultSelector == other.defaultSelector
}

type families map[string]*Family

func (all families) join(key string, t *template) *Family {
	f := all[key]
	if f == nil {
		f = &Family{NodeKey: t.nodeKey(), key: key}
		all[key] = f
	}
	f.Classes++
	return f
}

func (all families) leave(f *Family) {
	if f.Classes--; f.Classes == 0 {
		delete(all, f.key)
	}
}
