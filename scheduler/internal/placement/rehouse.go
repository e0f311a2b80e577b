package placement

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

const (
	// maxChain is how many moves deep room is made for a pod that moves, and maxDetours on how many nodes that is tried.
	maxChain   = 2
	maxDetours = 4
	// maxLooks bounds the nodes that one Rehouse looks at for those, and maxClaimTrials those that it asks about one pod's volumes.
	maxLooks       = 10000
	maxClaimTrials = 32
)

// Move is a running pod, and the node on which its replacement will have room.
type Move struct {
	Pod *cluster.Pod
	To  *cluster.Node
	// Like is the replacement, as far as it can be foreseen.
	Like *v1.Pod
}

// GPUsOf returns how many GPUs a demand has, in parts of resources.WholeCard.
func GPUsOf(d resources.Demand) (share int64) {
	for _, s := range d {
		if s.Name == resources.Cards {
			share += s.Amount
		} else if IsGPUs(s) && s.Name.Pool() == "" {
			share = resources.AddTimes(share, s.Amount, int(resources.WholeCard))
		}
	}
	return share
}

// Rehouse finds another node for each pod that the plan in hand supposes gone. To make room for one, it may move smaller
// pods that are movable too. It returns all moves, or else a pod that has no place. It never pauses, and the plan must be closed after it.
func (s *Search) Rehouse(movable func(*cluster.Pod) bool) (moves []Move, homeless *cluster.Pod) {
	m := &mover{Search: s, movable: movable}
	defer m.undoTo(0)
	// That room is in no transaction.
	for _, room := range s.remainder {
		m.closed.Put(s.State.Cluster.Node(room.Node).ID, true)
	}
	for _, p := range m.largestFirst(s.tx.Removed) {
		if !m.move(p, maxChain) {
			return nil, p
		}
	}
	return slices.Clone(m.moves), nil
}

// mover changes the cluster on top of a search's transaction.
type mover struct {
	*Search
	movable func(*cluster.Pod) bool
	closed  nodeset.Set
	moves   []Move
	undo    []func()
	looks   int
}

func (m *mover) undoTo(mark int) {
	for _, undo := range slices.Backward(m.undo[mark:]) {
		undo()
	}
	m.undo = m.undo[:mark]
}

func (m *mover) largestFirst(pods []*cluster.Pod) []*cluster.Pod {
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *cluster.Pod) int {
		return cmp.Compare(GPUsOf(b.Request.Demand), GPUsOf(a.Request.Demand))
	})
}

// replacementOf returns a pod as its controller would make it again.
func replacementOf(running *v1.Pod) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: running.ObjectMeta, Spec: running.Spec}
	pod.UID, pod.Spec.NodeName, pod.Annotations = running.UID+"-moved", "", maps.Clone(running.Annotations)
	for _, key := range []string{hami.AllocatedAnnotation, hami.ToAllocateAnnotation, hami.NodeAnnotation} {
		delete(pod.Annotations, key)
	}
	return pod
}

// move places the replacement of a pod that has been removed.
func (m *mover) move(p *cluster.Pod, chain int) bool {
	like := replacementOf(p.Object)
	c, leave := m.State.Visit(m.ctx, like)
	m.undo = append(m.undo, leave)
	if c.Refusal != nil {
		return false
	}
	move := Move{Pod: p, Like: like}
	if move.To = m.freeNode(move, c); move.To != nil {
		m.put(move, c)
		return true
	}
	if chain == 0 {
		return false
	}
	for _, d := range m.detours(move, c) {
		mark := len(m.undo)
		for _, other := range d.moved {
			m.State.Cluster.Remove(other)
			m.undo = append(m.undo, func() { m.State.Cluster.Restore(other) })
		}
		if move.To = d.node; m.mounts(move, c) {
			m.put(move, c)
			if !slices.ContainsFunc(d.moved, func(other *cluster.Pod) bool { return !m.move(other, chain-1) }) {
				return true
			}
		}
		m.undoTo(mark)
	}
	return false
}

func (m *mover) rankingFor(c *class.Class, passed nodeset.Set) *ranking.Ranking {
	view := ranking.View{Claimant: reservation.Bystander{Beside: m.Claimant}, Passed: slices.Clone(passed)}
	r, _ := m.Rankings.For(m.ctx, c, view, m.began, func() bool { return false })
	return r
}

// allowed reports whether a pod would count for the same on a node as on its own, so that its queue is sure to let it in.
func (m *mover) allowed(p *cluster.Pod, n *cluster.Node) bool {
	pod := m.State.PodOf(p)
	return n != p.Node && !m.closed.Has(n.ID) && m.State.Quota.Queue(pod.Queue()).Admits(n.ID) &&
		slices.Equal(m.State.Quota.ChargeOn(n.ID, p.Request.Demand), m.State.Quota.ChargeOn(p.Node.ID, p.Request.Demand))
}

func (m *mover) freeNode(move Move, c *class.Class) *cluster.Node {
	var passed nodeset.Set
	for id := range m.rankingFor(c, nil).WithRoom().All() {
		passed.Put(id, !m.allowed(move.Pod, m.State.Cluster.Slots()[id]))
	}
	for range maxClaimTrials {
		if move.To = m.rankingFor(c, passed).Best(); move.To == nil || m.mounts(move, c) {
			return move.To
		}
		passed.Put(move.To.ID, true)
	}
	return nil
}

// mounts reports whether a pod's volumes would follow it.
func (m *mover) mounts(move Move, c *class.Class) bool {
	if !c.HasClaims {
		return true
	}
	claims, refusal := m.State.Plugins.BeginClaims(m.ctx, move.Like)
	return refusal == nil && claims.RefusalOn(m.ctx, move.To, reservation.Bystander{Beside: m.Claimant}) == nil
}

func (m *mover) put(move Move, c *class.Class) {
	var given hami.Assignment
	if c.Request.GPUs != nil {
		given = m.rankingFor(c, nil).Try(move.To).Assign(cards.Unlimited)
	}
	placed := m.State.Cluster.PlaceOn(move.Like, move.To, holding(c, move.To, given), c.Terms, nil)
	m.moves = append(m.moves, move)
	m.undo = append(m.undo, func() {
		m.State.Cluster.Remove(placed)
		m.moves = m.moves[:len(m.moves)-1]
	})
}

// detour is a node that has room for a pod once others have moved.
type detour struct {
	node  *cluster.Node
	moved []*cluster.Pod
	gpus  int64
}

// detours returns the few that move least.
func (m *mover) detours(move Move, c *class.Class) (all []detour) {
	r, size := m.rankingFor(c, nil), GPUsOf(move.Pod.Request.Demand)
	for id := range r.LargeEnough().All() {
		n := m.State.Cluster.Slots()[id]
		if m.looks++; m.looks > maxLooks {
			break
		}
		if !n.Exists() || !m.allowed(move.Pod, n) {
			continue
		}
		smaller := slices.DeleteFunc(m.largestFirst(n.Pods), func(p *cluster.Pod) bool { return GPUsOf(p.Request.Demand) >= size || !m.movable(p) })
		if d := detourOn(r.Try(n), smaller); len(d.moved) > 0 {
			d.node = n
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b detour) int {
		return cmp.Or(cmp.Compare(len(a.moved), len(b.moved)), cmp.Compare(a.gpus, b.gpus))
	})
	return all[:min(len(all), maxDetours)]
}

// detourOn takes pods off a node, and puts back each for which there is room, the smallest first.
func detourOn(trial *ranking.Trial, largestFirst []*cluster.Pod) (d detour) {
	for _, p := range largestFirst {
		trial.Remove(p)
	}
	if !trial.Fits() {
		return d
	}
	for _, p := range slices.Backward(largestFirst) {
		if trial.Add(p); !trial.Fits() {
			trial.Remove(p)
			d.moved, d.gpus = append(d.moved, p), d.gpus+GPUsOf(p.Request.Demand)
		}
	}
	slices.Reverse(d.moved)
	return d
}
