package state

import (
	"iter"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Tier is the placed pods that the first test for a victim cannot tell apart.
type Tier struct {
	Queue     string
	Priority  int32
	Scheduler workload.Scheduler
	Leaving   bool
}

// Tier returns that of a placed pod.
func (p *Pod) Tier() Tier { return Tier{p.Queue(), p.Priority(), p.Scheduler, p.Leaving()} }

// tiers knows on which nodes each tier has pods.
type tiers map[Tier]*tierNodes

type tierNodes struct {
	nodes nodeset.List
	pods  map[cluster.NodeID]int32
}

// seat is where a pod is counted. Its node is nil for one that is not placed.
type seat struct {
	tier Tier
	node *cluster.Node
}

func (t tiers) reseat(p *Pod) {
	var now seat
	if p.Placed != nil {
		now = seat{p.Tier(), p.Placed.Node}
	}
	if now != p.seat {
		t.count(p.seat, -1)
		t.count(now, 1)
		p.seat = now
	}
}

func (t tiers) count(s seat, delta int32) {
	if s.node == nil {
		return
	}
	held := t[s.tier]
	if held == nil {
		held = &tierNodes{pods: map[cluster.NodeID]int32{}}
		t[s.tier] = held
	}
	pods := held.pods[s.node.ID] + delta
	held.nodes.Put(s.node.ID, pods > 0)
	switch {
	case pods > 0:
		held.pods[s.node.ID] = pods
	case len(held.nodes) > 0:
		delete(held.pods, s.node.ID)
	default:
		delete(t, s.tier)
	}
}

// Holders returns the nodes with a pod of any tier that passes a test, by the key that the test gives the tier.
func (s *State) Holders(passes func(Tier) (key int64, ok bool)) map[int64]nodeset.Set {
	byKey := map[int64]nodeset.Set{}
	for tier, held := range s.tiers {
		if key, ok := passes(tier); ok {
			nodes := byKey[key]
			nodes.AddList(held.nodes)
			byKey[key] = nodes
		}
	}
	return byKey
}

// PodsIn yields the placed pods of the tiers that pass a test, but for those that a transaction has removed.
func (s *State) PodsIn(passes func(Tier) bool) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for id := range s.Holders(func(t Tier) (int64, bool) { return 0, passes(t) })[0].All() {
			for _, placed := range s.Cluster.Slots()[id].Pods {
				if p := s.PodOf(placed); p != nil && passes(p.seat.tier) && !yield(p) {
					return
				}
			}
		}
	}
}
