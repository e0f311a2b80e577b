package class

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Selects reports whether one of a class's own terms matches a label group's pods.
// A namespace selector that is not empty finds only namespaces that exist.
func Selects(term *fwk.AffinityTerm, labelGroup *cluster.LabelGroup, in *cluster.Cluster) bool {
	if !term.Selector.Matches(labelGroup.Labels) {
		return false
	}
	if term.Namespaces.Has(labelGroup.Namespace) || term.NamespaceSelector.Empty() {
		return true
	}
	labels, exists := in.Namespace(labelGroup.Namespace)
	return exists && term.NamespaceSelector.Matches(labels)
}

// SelectedBy reports whether another pod's term matches the class's pods.
func (c *Class) SelectedBy(term *fwk.AffinityTerm, in *cluster.Cluster) bool {
	labels, _ := in.Namespace(c.Pod.Namespace)
	return term.Matches(c.Pod, labels)
}

// Seeks reports whether a label group's pods meet the class's required affinity. One
// pod has to meet all of its terms.
func (c *Class) Seeks(labelGroup *cluster.LabelGroup, in *cluster.Cluster) bool {
	for i := range c.Terms.Affinity {
		if !Selects(&c.Terms.Affinity[i], labelGroup, in) {
			return false
		}
	}
	return len(c.Terms.Affinity) > 0
}

// SeeksItself reports whether the class's first pod may start where no pod meets its affinity.
func (c *Class) SeeksItself(in *cluster.Cluster) bool {
	return c.Seeks(&cluster.LabelGroup{Namespace: c.Pod.Namespace, Labels: c.Pod.Labels}, in)
}

// MayLiftRule reports whether a change could make spread or affinity allow a node that they refused.
func (c *Class) MayLiftRule(change cluster.Change, in *cluster.Cluster) bool {
	labelGroup := change.LabelGroup
	if labelGroup == nil {
		return change.Kind == cluster.NodeChanged || change.Kind == cluster.NamespaceChanged
	}
	for i := range c.Spread.Hard {
		if c.Counts(&c.Spread.Hard[i], labelGroup) {
			return true
		}
	}
	if c.Seeks(labelGroup, in) {
		return true
	}
	return change.Kind == cluster.PodRemoved &&
		(slices.ContainsFunc(c.Terms.AntiAffinity, func(t fwk.AffinityTerm) bool { return Selects(&t, labelGroup, in) }) ||
			slices.ContainsFunc(labelGroup.Terms.AntiAffinity, func(t fwk.AffinityTerm) bool { return c.SelectedBy(&t, in) }))
}

// MayBreakRule reports whether a change could make spread or affinity refuse a node that they allowed.
func (c *Class) MayBreakRule(change cluster.Change, in *cluster.Cluster) bool {
	// Adding a pod can break the same rules that removing it can lift.
	if change.LabelGroup != nil {
		change.Kind = cluster.PodRemoved
	}
	return c.MayLiftRule(change, in)
}

// NeedsOthers reports whether placing another pod can open a node to the class.
func (c *Class) NeedsOthers() bool { return len(c.Terms.Affinity)+len(c.Spread.Hard) > 0 }

// Capacity bounds how many pods of the class a node could take at some usage.
func (c *Class) Capacity(n *cluster.Node, u *cluster.Usage) int {
	count := c.Fit.Count(u)
	if count > 1 && c.avoidsItselfOn(n) {
		return 1
	}
	return count
}

// CapacityWhenEmpty is Capacity for a node without its pods.
func (c *Class) CapacityWhenEmpty(n *cluster.Node) int {
	c.empty.CopyFrom(&n.Usage)
	c.empty.Clear()
	return c.Capacity(n, c.empty)
}

func (c *Class) avoidsItselfOn(n *cluster.Node) bool {
	return slices.ContainsFunc(c.selfAvoidedKeys, func(key string) bool {
		_, labelled := n.Object.Labels[key]
		return labelled
	})
}

// selfAvoidedKeys returns the topology keys in whose domains at most one pod of a class can be.
func selfAvoidedKeys(pod *v1.Pod, terms *cluster.Terms) (keys []string) {
	for _, term := range terms.AntiAffinity {
		if term.Namespaces.Has(pod.Namespace) && term.Selector.Matches(labels.Set(pod.Labels)) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}
