package quota

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// affinity is that of one of Volcano's queues to groups of nodes. Any of the pools may be nil.
type affinity struct {
	only, never, rather, ratherNot *Pool
}

// inGroups selects the nodes of some groups, or with none, of any.
func inGroups(values []string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Key: queuetree.NodeGroupLabel, Operator: metav1.LabelSelectorOpExists}
	if len(values) > 0 {
		// No node is in a group whose name cannot be a label's value.
		valid := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return len(validation.IsValidLabelValue(value)) > 0 })
		requirement.Operator, requirement.Values = metav1.LabelSelectorOpIn, valid
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}

// affinityOf does as Volcano: once any queue has an affinity, the nodes in groups are only for those that have one, and the rest for the others.
func (t *Tree) affinityOf(a *Account) *affinity {
	grouped := t.pools[queuetree.PoolKey(inGroups(nil))]
	of := func(values []string) *Pool {
		if len(values) == 0 {
			return nil
		}
		return t.pools[queuetree.PoolKey(inGroups(values))]
	}
	switch groups := a.NodeGroups; {
	case groups != nil:
		return &affinity{cmp.Or(of(groups.Only), grouped), of(groups.Never), of(groups.Rather), of(groups.RatherNot)}
	case t.nodeGroups && a.queue.Volcano:
		return &affinity{never: grouped}
	default:
		return nil
	}
}

func (f *affinity) pools() []*Pool { return []*Pool{f.only, f.never, f.rather, f.ratherNot} }

func (p *Pool) has(node nodeset.ID) bool { return p != nil && p.Nodes.Has(node) }

// HasAffinityTo reports whether a pool bears on Admits or Likes.
func (a *Account) HasAffinityTo(p *Pool) bool {
	return a.affinity != nil && slices.Contains(a.affinity.pools(), p)
}

// Admits reports whether the queue's affinity allows a node.
func (a *Account) Admits(node nodeset.ID) bool {
	if a == nil {
		return true
	}
	f := a.affinity
	return f == nil || (f.only == nil || f.only.has(node)) && !f.never.has(node)
}

// Likes is higher for a node that the queue's affinity prefers, and at least 0.
func (a *Account) Likes(node nodeset.ID) int {
	switch f := a.affinity; {
	case f == nil || f.ratherNot.has(node):
		return 0
	case f.rather.has(node):
		return 2
	default:
		return 1
	}
}
