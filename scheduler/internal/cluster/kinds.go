package cluster

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// maxSplitRequirements is the most requirements by which nodes are split. Past it, judging each node is as cheap.
const maxSplitRequirements = 64

func (c *Cluster) indexKind(n *Node) {
	if !n.Exists() {
		c.kinds.Delete(n.ID)
		return
	}
	kind := fmt.Appendf(nil, "%t%q", n.Object.Spec.Unschedulable, n.Object.Status.DeclaredFeatures)
	for _, t := range n.Object.Spec.Taints {
		kind = fmt.Appendf(kind, "%q%q%q", t.Key, t.Value, t.Effect)
	}
	c.kinds.Put(n.ID, string(kind))
}

// SplitByKind parts the nodes that differ in their taints, their cordon or their kubelet's features.
func (c *Cluster) SplitByKind(s *nodeset.Splitter) { c.kinds.Split(s) }

// SplitByTerms parts the nodes that any requirement of the terms tells apart.
func (c *Cluster) SplitByTerms(s *nodeset.Splitter, terms []v1.NodeSelectorTerm) {
	requirements := 0
	for _, term := range terms {
		requirements += len(term.MatchExpressions) + len(term.MatchFields)
	}
	if requirements > maxSplitRequirements {
		s.Singly()
		return
	}
	for _, term := range terms {
		for _, r := range term.MatchFields {
			s.BySet(c.named(r))
		}
		for _, r := range term.MatchExpressions {
			switch topology := c.Topology(r.Key); r.Operator {
			case v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn:
				s.BySet(topology.withAny(r.Values))
			case v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist:
				s.BySet(topology.All())
			default:
				topology.Split(s)
			}
		}
	}
}

// named returns the nodes whose field has one of a requirement's values. The name is the only such field.
func (c *Cluster) named(r v1.NodeSelectorRequirement) (nodes nodeset.Set) {
	for _, name := range r.Values {
		if n := c.Node(name); n != nil && r.Key == metav1.ObjectNameField {
			nodes.Put(n.ID, true)
		}
	}
	return nodes
}

func (t *Topology) withAny(values []string) (nodes nodeset.Set) {
	for _, value := range values {
		nodes.AddList(t.With(value))
	}
	return nodes
}
