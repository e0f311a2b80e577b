package state

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	volcano "volcano.sh/apis/pkg/apis/topology/v1alpha1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

func (s *State) setNode(obj *v1.Node) {
	// The least that a waiting pod counts for may fall with a new size of card, or a device plugin in place of DRA.
	for name := range obj.Status.Allocatable {
		s.changes.Anything = s.changes.Anything || !s.Cluster.HasResource(name) && s.Plugins.BackedByDevices(name)
	}
	version, sizes := s.Cluster.NodeVersion(), s.Cluster.CardSizesAdded()
	n := s.Cluster.SetNode(obj)
	s.changes.Anything = s.changes.Anything || s.Cluster.CardSizesAdded() != sizes
	s.reviewNode(n, s.Cluster.NodeVersion() != version)
	s.dropLapsedNominations(n)
}

func (s *State) deleteNode(name string) {
	n := s.Cluster.Node(name)
	if n == nil {
		return
	}
	s.Cluster.DeleteNode(name)
	s.offerNode(n)
	// The pods that the node leaves behind no longer hold their volumes.
	for _, p := range n.Pods {
		s.noteUnmounted(p)
	}
}

// ReviewNodes asks Usable again about the named nodes, or about all if none is named.
func (s *State) ReviewNodes(names ...string) {
	if len(names) == 0 {
		for n := range s.Cluster.Nodes() {
			s.reviewNode(n, false)
		}
	}
	for _, name := range names {
		if n := s.Cluster.Node(name); n != nil {
			s.reviewNode(n, false)
		}
	}
}

func (s *State) reviewNode(n *cluster.Node, changed bool) {
	wasOutside := n.Outside
	if s.Cluster.SetOutside(n, s.Usable != nil && !s.Usable(n.Object)); changed || n.Outside != wasOutside {
		s.offerNode(n)
	}
}

// offerNode tells the accounts of a change to a node. What its pods count for depends on its cards and its pools.
func (s *State) offerNode(n *cluster.Node) {
	var offer quota.Node
	if n.Exists() {
		offer = quota.Node{Exists: true, Labels: n.Object.Labels, InService: !n.Outside && n.InService()}
	}
	if n.Exists() && !n.Outside {
		offer.Capacity = s.Capacity(n).Demand()
	}
	s.Quota.SetNode(n.ID, offer)
	s.Cluster.OfferDeviceGPUs(n, s.Devices.GPUsOn(n.Name))
	s.rechargeOn(n)
}

// Capacity returns what a node that exists has for queues.
func (s *State) Capacity(n *cluster.Node) resources.Amounts {
	capacity := n.Capacity()
	for name, amount := range s.Devices.On(n.Name) {
		// A node that lists an extended resource has it from a device plugin.
		capacity[name] = cmp.Or(capacity[name], amount)
	}
	return capacity
}

// SetHyperNode adds or updates one of Volcano's network domains.
func (s *State) SetHyperNode(obj *volcano.HyperNode) {
	if old := s.Topology.HyperNode(obj.Name); old == nil || !equality.Semantic.DeepEqual(old.Spec, obj.Spec) || !maps.Equal(old.Labels, obj.Labels) {
		s.Topology.SetHyperNode(obj)
		s.changes.Anything = true
	}
}

// DeleteHyperNode removes one.
func (s *State) DeleteHyperNode(name string) {
	s.Topology.DeleteHyperNode(name)
	s.changes.Anything = true
}

// SuspectLock keeps GPU pods off a locked node until its lock changes.
func (s *State) SuspectLock(node string) {
	if n := s.Cluster.Node(node); n != nil {
		s.Cluster.SuspectLock(n)
	}
}
