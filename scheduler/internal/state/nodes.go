package state

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

func (s *State) setNode(obj *v1.Node) {
	before := s.Cluster.Node(obj.Name).Capacity()
	n := s.Cluster.SetNode(obj)
	s.reviewNode(n, before)
	s.dropLapsedNominations(n)
}

func (s *State) deleteNode(name string) {
	n := s.Cluster.Node(name)
	if n == nil {
		return
	}
	s.Quota.Resize(n.Capacity(), nil)
	s.Cluster.DeleteNode(name)
	// The pods that the node leaves behind no longer hold their volumes.
	for _, p := range n.Pods {
		s.noteUnmounted(p)
	}
}

// ReviewNodes asks Usable again about the named nodes, or about all if none is named.
func (s *State) ReviewNodes(names ...string) {
	if len(names) == 0 {
		for n := range s.Cluster.Nodes() {
			s.reviewNode(n, n.Capacity())
		}
	}
	for _, name := range names {
		if n := s.Cluster.Node(name); n != nil {
			s.reviewNode(n, n.Capacity())
		}
	}
}

func (s *State) reviewNode(n *cluster.Node, capacityBefore v1.ResourceList) {
	s.Cluster.SetOutside(n, s.Usable != nil && !s.Usable(n.Object))
	s.Quota.Resize(capacityBefore, n.Capacity())
}

// SuspectLock keeps GPU pods off a locked node until its lock changes.
func (s *State) SuspectLock(node string) {
	if n := s.Cluster.Node(node); n != nil {
		s.Cluster.SuspectLock(n)
	}
}

// locate returns the domain in which most of a gang's placed members are.
func (s *State) locate(g *workload.Gang) (best workload.Domain) {
	key, members := g.Group.TopologyKey, map[string]int{}
	for p := range g.Members() {
		if !p.State.Holds() {
			continue
		}
		if n := s.byID[p.ID].Placed.Node; n.Exists() {
			if value, ok := n.Object.Labels[key]; ok {
				members[value]++
			}
		}
	}
	for _, value := range slices.Sorted(maps.Keys(members)) {
		if best.Key == "" || members[value] > members[best.Value] {
			best = workload.Domain{Key: key, Value: value}
		}
	}
	return best
}
