package packing

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// place is the nodes that a pod's selector and node affinity allow. Most pods ask for a model of GPU that way.
type place struct {
	affinity nodeaffinity.RequiredNodeAffinity
	known    []placeVerdict // by node
}

type placeVerdict struct {
	version uint32
	has     bool
}

func newPlace(pod *v1.Pod) *place { return &place{affinity: nodeaffinity.GetRequiredNodeAffinity(pod)} }

// has is true of every node for a nil place.
func (p *place) has(n *cluster.Node) bool {
	if p == nil {
		return true
	}
	v := at(&p.known, n.ID)
	if v.version != n.Version {
		v.version = n.Version
		v.has, _ = p.affinity.Match(n.Object) // a term that does not parse matches nothing
	}
	return v.has
}

// at returns a node's element, and grows the slice if it has to.
func at[T any](byNode *[]T, id cluster.NodeID) *T {
	if missing := int(id) + 1 - len(*byNode); missing > 0 {
		*byNode = append(*byNode, make([]T, missing)...)
	}
	return &(*byNode)[id]
}
