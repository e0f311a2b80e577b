package state

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

func (s *State) setNode(obj *v1.Node) {
	before := s.Cluster.Node(obj.Name).Capacity()
	n := s.Cluster.SetNode(obj)
	s.followCards(n)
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
	s.reviewOffer(n)
	s.followCards(n)
	// The pods that the node leaves behind no longer hold their volumes.
	for _, p := range n.Pods {
		s.noteUnmounted(p)
	}
}

// followCards charges a node's pods anew: what they hold of shared GPUs depends on the cards that it has.
func (s *State) followCards(n *cluster.Node) {
	for _, placed := range n.Pods {
		if placed.Request.GPUs == nil {
			continue
		}
		if p := s.PodOf(placed); p != nil && !slices.Equal(p.Demand, placed.Request.Demand) {
			s.Workloads.SetState(&p.Pod, p.State, placed.Request.Demand)
			s.charge(p)
		}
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
	s.reviewOffer(n)
}

func (s *State) reviewOffer(n *cluster.Node) {
	before, offered := s.offers[n]
	var after quota.Offer
	delete(s.offers, n)
	if n.Exists() && !n.Outside && n.InService() {
		after.Amounts = n.Capacity()
		if layout := n.Usage.Cards.Layout; layout != nil {
			after.Cards = int64(len(layout.Cards))
		}
		s.offers[n] = after
	}
	s.Quota.ReplaceOffer(before, after)
	if _, offers := s.offers[n]; offers != offered {
		for _, placed := range n.Pods {
			s.charge(s.PodOf(placed))
		}
	}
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
