package placement

import (
	"cmp"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
)

// supposition is what a survey takes the nodes to be like.
type supposition uint8

const (
	// asTheyAre is the one whose counts are kept up. The others take a look at each node.
	asTheyAre supposition = iota
	// atTheirBest leaves out the nodes that the unit's queue likes less, and counts DRA devices. It alone is no upper bound.
	atTheirBest
	withoutVictims
	whenEmpty
)

// survey counts the room for each shape of pod in the domains of the unit's layout. A try must be open.
type survey struct {
	*Search
	supposition
	counted map[*class.Class]*topology.Counts
	// gains are, by shape and leaf, what it takes to make room for each further pod.
	gains map[*class.Class]map[*topology.Domain][]gain
}

// gain is the victims that make room for one more pod: their number, and their highest rank.
type gain struct{ priority, victims int32 }

func (s *Search) survey(supposed supposition) *survey {
	return &survey{Search: s, supposition: supposed}
}

// current returns the counts of a shape as the nodes are now, with the try in hand. It may pause.
func (s *Search) current(shape *class.Class) *topology.Counts {
	r := s.ranking(shape)
	counts := s.layout.tree.KeptCounts(shape.Shape())
	counts.CatchUp(s.view.Claimant, func(n *cluster.Node) int { return r.Try(n).Capacity() })
	return counts
}

// of returns the counts of a shape. It may pause.
func (v *survey) of(shape *class.Class) *topology.Counts {
	if v.supposition == asTheyAre {
		return v.current(shape)
	}
	if v.counted[shape] == nil {
		if v.counted == nil {
			v.counted, v.gains = map[*class.Class]*topology.Counts{}, map[*class.Class]map[*topology.Domain][]gain{}
		}
		v.counted[shape] = v.countEach(shape)
	}
	return v.counted[shape]
}

func (v *survey) countEach(shape *class.Class) *topology.Counts {
	tree := v.layout.tree
	counts, capacity := topology.NewCounts(tree), shape.CapacityWhenEmpty
	switch v.supposition {
	case atTheirBest:
		capacity = v.bestCapacity(shape)
	case withoutVictims:
		v.gains[shape] = map[*topology.Domain][]gain{}
		capacity = func(n *cluster.Node) int { return v.capacityWithoutVictims(shape, n) }
	case asTheyAre, whenEmpty:
	}
	for n := range v.NodesOf(v.ranking(shape).WhateverTheirSupply(ranking.ScopeOf(v.layout.whole.home))) {
		if leaf := tree.Leaf(n); leaf != nil {
			counts.Set(leaf, capacity(n))
		}
	}
	return counts
}

// capacityNow is 0 for a node that has gone during a pause.
func (s *Search) capacityNow(shape *class.Class, n *cluster.Node) int {
	if r := s.ranking(shape); n.Exists() {
		return r.Try(n).Capacity()
	}
	return 0
}

// hasBest reports whether a survey atTheirBest could differ from the kept counts.
func (s *Search) hasBest(shape *class.Class) bool { return len(s.pools) > 0 || shape.HasDeviceClaims() }

func (v *survey) bestCapacity(shape *class.Class) func(*cluster.Node) int {
	m := v.members[slices.IndexFunc(v.members, func(m *member) bool { return m.shape == shape })]
	liked := 0
	if len(v.pools) > 0 {
		for n := range v.NodesOf(v.ranking(shape).WithRoom()) {
			liked = max(liked, v.rankFor(m, n.ID))
		}
	}
	return func(n *cluster.Node) int {
		pods := v.capacityNow(shape, n)
		if pods == 0 || len(v.pools) > 0 && v.rankFor(m, n.ID) < liked {
			return 0
		}
		if !shape.HasDeviceClaims() {
			return pods
		}
		free, shared := v.freeDevices(n), v.State.Devices.On("")
		for _, want := range v.leastOn(m, n) {
			if want.Name.OfNodes() && want.Name.IsDevice() && n.Usage.Of(want.Name).Allocatable == 0 && shared[want.Name] == 0 {
				pods = min(pods, int(max(0, free[want.Name])/want.Amount))
			}
		}
		return pods
	}
}

func (v *survey) capacityWithoutVictims(shape *class.Class, n *cluster.Node) int {
	r := v.ranking(shape)
	if !n.Exists() {
		return 0
	}
	evictor := v.approach.Evictor
	v.candidates = evictor.AppendCandidates(v.candidates[:0], n)
	slices.SortFunc(v.candidates, func(a, b *cluster.Pod) int { return cmp.Compare(evictor.Rank(a), evictor.Rank(b)) })
	trial := r.Try(n)
	var gains []gain
	pods, victims := trial.Capacity(), int32(0)
	for _, p := range v.candidates {
		trial.Remove(p)
		victims++
		for more := trial.Capacity(); pods < more; pods++ {
			if len(gains) < v.need {
				gains, victims = append(gains, gain{evictor.Rank(p), victims}), 0
			}
		}
	}
	if gains != nil {
		v.gains[shape][v.layout.tree.Leaf(n)] = gains
	}
	return pods
}

// estimate is a guess at the cost of the victims that some pods need in a domain: first their highest priority, and then their number.
func (v *survey) estimate(shape *class.Class, d *topology.Domain, pods int) int64 {
	lack := pods - v.current(shape).Of(d)
	if lack <= 0 {
		return 0
	}
	var gains []gain
	for leaf := range d.Below(v.layout.tree.LeafDepth(), func(*topology.Domain) bool { return true }) {
		gains = append(gains, v.gains[shape][leaf]...)
	}
	slices.SortFunc(gains, func(a, b gain) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.victims, b.victims))
	})
	var priority, victims int64
	for _, g := range gains[:min(lack, len(gains))] {
		priority, victims = int64(g.priority)+1<<31, victims+int64(g.victims)
	}
	return priority<<24 + victims
}

// free returns how much of a resource a node could have for the unit, or more.
func (v *survey) free(n *cluster.Node, name resources.Name) int64 {
	if v.supposition == asTheyAre {
		return n.Usage.Of(name).Free()
	}
	return n.Usage.Of(name).Allocatable
}
