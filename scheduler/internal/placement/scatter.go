package placement

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Scatter is GPUs that would do for a unit, were they not spread over too many nodes or domains.
type Scatter struct {
	Free, Needed resources.Scalar
	// Nodes is the number of those that have any free.
	Nodes int
}

// IsGPUs reports whether an amount counts GPUs, also where they are shared.
func IsGPUs(s resources.Scalar) bool {
	return s.Name == resources.Cards || s.Name != resources.GPUs && s.Name.IsGPU()
}

// Scattered reports whether the nodes that the unit may use have enough GPUs for it, free and not reserved, and yet too few together.
func (s *Search) Scattered() (scatter Scatter, scattered bool) {
	lead, pods := s.lead()
	if lead == nil {
		return scatter, false
	}
	each := s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.class == lead })].least
	i := slices.IndexFunc(each, IsGPUs)
	if i < 0 {
		i = slices.IndexFunc(each, func(s resources.Scalar) bool { return s.Name.IsDevice() })
	}
	if i < 0 {
		return scatter, false
	}
	name := each[i].Name
	scatter.Free.Name, scatter.Needed = name, resources.Scalar{Name: name, Amount: s.least.Of(name)}
	s.setApproach(Approach{})
	s.open(nil)
	defer s.Close()
	for n := range s.NodesOf(s.ranking(lead).WhateverTheirDevices()) {
		if free := s.freeOn(n, name); free > 0 && s.queue.Admits(n.ID) {
			scatter.Free.Amount, scatter.Nodes = resources.AddTimes(scatter.Free.Amount, free, 1), scatter.Nodes+1
			pods -= s.roomByGPUs(lead, n, int(min(free/each[i].Amount, int64(s.need))))
		}
	}
	return scatter, scatter.Free.Amount >= scatter.Needed.Amount && (pods > 0 || s.Requirement() != nil)
}

// roomByGPUs corrects a count of pods by a node's free GPUs. Shares that add up may lie on different cards.
func (s *Search) roomByGPUs(c *class.Class, n *cluster.Node, pods int) int {
	if n.Usage.Cards.Layout != nil && n.Usage.Of(resources.CPU).Free() >= c.Request.CPU && n.Usage.Of(resources.Memory).Free() >= c.Request.Memory {
		return min(pods, s.capacityNow(c, n))
	}
	return pods
}

func (s *Search) freeOn(n *cluster.Node, name resources.Name) int64 {
	if free, offered := s.freeDevices(n)[name]; offered {
		return free
	}
	free := n.Usage.Of(name).Allocatable
	if name == resources.Cards {
		free = n.Capacity()[name] + s.State.Devices.On(n.Name)[name]
	}
	for _, p := range n.Pods {
		free -= s.State.PodOf(p).Demand.Of(name)
	}
	for _, p := range s.view.Claimant.Heeds(nil, n) {
		free -= s.State.Least(p.Request, n).Of(name)
	}
	return free
}
