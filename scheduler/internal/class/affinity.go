package class

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Selects reports whether one of a class's own terms matches a cohort's pods.
// A namespace selector that is not empty finds only namespaces that exist.
func Selects(term *fwk.AffinityTerm, cohort *cluster.Cohort, in *cluster.Cluster) bool {
	if !term.Selector.Matches(cohort.Labels) {
		return false
	}
	if term.Namespaces.Has(cohort.Namespace) || term.NamespaceSelector.Empty() {
		return true
	}
	labels, exists := in.Namespace(cohort.Namespace)
	return exists && term.NamespaceSelector.Matches(labels)
}

// SelectedBy reports whether another pod's term matches the class's pods.
func (c *Class) SelectedBy(term *fwk.AffinityTerm, in *cluster.Cluster) bool {
	labels, _ := in.Namespace(c.Pod.Namespace)
	return term.Matches(c.Pod, labels)
}

// Seeks reports whether a cohort's pods meet the class's required affinity. One
// pod has to meet all of its terms.
func (c *Class) Seeks(cohort *cluster.Cohort, in *cluster.Cluster) bool {
	for i := range c.Terms.Affinity {
		if !Selects(&c.Terms.Affinity[i], cohort, in) {
			return false
		}
	}
	return len(c.Terms.Affinity) > 0
}

// SeeksItself reports whether the class's first pod may start where no pod meets its affinity.
func (c *Class) SeeksItself(in *cluster.Cluster) bool {
	return c.Seeks(&cluster.Cohort{Namespace: c.Pod.Namespace, Labels: c.Pod.Labels}, in)
}

// MayLiftRule reports whether a change could turn a refusal for spread or
// affinity, on any node.
func (c *Class) MayLiftRule(change cluster.Change, in *cluster.Cluster) bool {
	cohort := change.Cohort
	if cohort == nil {
		return change.Kind == cluster.NodeChanged || change.Kind == cluster.NamespaceChanged
	}
	for i := range c.Spread.Hard {
		if c.Counts(&c.Spread.Hard[i], cohort) {
			return true
		}
	}
	if c.Seeks(cohort, in) {
		return true
	}
	return change.Kind == cluster.PodRemoved &&
		(slices.ContainsFunc(c.Terms.AntiAffinity, func(t fwk.AffinityTerm) bool { return Selects(&t, cohort, in) }) ||
			slices.ContainsFunc(cohort.Terms.AntiAffinity, func(t fwk.AffinityTerm) bool { return c.SelectedBy(&t, in) }))
}
