package preemption

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

const (
	// MaxMoves is the most that are made for one unit.
	MaxMoves = 32
	// maxShapes is how many shapes of pod the search for moves rules out, one after another.
	maxShapes = 8
)

// Moves is a Plan whose victims all have room on other nodes.
type Moves struct {
	Plan
	Moves []placement.Move
}

// Defragment returns the fewest moves that it finds to make room for a unit, or nil. With hindered, it also counts on those that Stencil would not make.
func Defragment(s *placement.Search, now time.Time, hindered bool) *Moves {
	policy := &moving{Hindrances: NewHindrances(s, now), hindered: hindered}
	var best *Moves
	pauses := s.Pauses()
	for range maxShapes {
		found := s.Find(placement.Approach{Evictor: newEvictor(s, policy)})
		if found == nil || len(found.Removed) == 0 {
			s.Close()
			break
		}
		moves, ruledOut := policy.rehouse(s, found.Removed)
		plan := closed(s, found)
		if ruledOut == nil {
			// Smaller pods may do with as few moves, or with no chain of them.
			ruledOut = slices.MaxFunc(plan.Victims, func(a, b *cluster.Pod) int { return cmp.Compare(gpusOf(a), gpusOf(b)) })
			if best == nil || cmp.Or(cmp.Compare(len(moves), len(best.Moves)), cmp.Compare(gpusIn(moves), gpusIn(best.Moves))) < 0 {
				best, pauses = newMoves(plan.Plan, moves), s.Pauses()
			}
		}
		policy.ruledOut = append(policy.ruledOut, ruledOut)
	}
	if best != nil && pauses != s.Pauses() { // Other work may have taken a destination since.
		return policy.confirm(s, best)
	}
	return best
}

func newMoves(plan Plan, moves []placement.Move) *Moves {
	plan.Victims, plan.Rules = nil, slices.Repeat([]verdict.Rule{verdict.ByDefragment}, len(moves))
	for _, m := range moves {
		plan.Victims = append(plan.Victims, m.Pod)
	}
	return &Moves{plan, moves}
}

func gpusOf(p *cluster.Pod) int64 { return placement.GPUsOf(p.Request.Demand) }

func gpusIn(moves []placement.Move) (sum int64) {
	for _, m := range moves {
		sum += gpusOf(m.Pod)
	}
	return sum
}

// moving is the policy whose victims start again elsewhere.
type moving struct {
	Hindrances
	hindered bool
	// ruledOut stand for all pods that are like them.
	ruledOut []*cluster.Pod
}

// rehouse returns the moves for the plan in hand, or else the victim to blame.
func (m *moving) rehouse(s *placement.Search, victims []*cluster.Pod) ([]placement.Move, *cluster.Pod) {
	if len(victims) > MaxMoves {
		return nil, victims[0]
	}
	if i := slices.IndexFunc(victims, func(p *cluster.Pod) bool { return !m.movable(p) }); i >= 0 { // It has changed during a pause.
		return nil, victims[i]
	}
	moves, homeless := s.Rehouse(m.movable)
	if homeless == nil && (len(moves) > MaxMoves || !m.hindered && slices.ContainsFunc(m.Of(moves), func(why string) bool { return why != "" })) {
		return nil, victims[0]
	}
	return moves, homeless
}

func (m *moving) confirm(s *placement.Search, stale *Moves) *Moves {
	found := s.Find(placement.Approach{Without: stale.Victims})
	if found == nil || len(found.Removed) == 0 {
		s.Close()
		return nil
	}
	moves, homeless := m.rehouse(s, found.Removed)
	if plan := closed(s, found); homeless == nil {
		return newMoves(plan.Plan, moves)
	}
	return nil
}

func (m *moving) movable(placed *cluster.Pod) bool {
	p := m.state.PodOf(placed)
	// The cache keeps the selectors and tolerations only of pods with GPUs, and a DRA claim ties a pod to its devices.
	return p != nil && gpusOf(placed) > 0 && len(p.Object.Spec.ResourceClaims) == 0 && !p.Leaving() && (p.Gang == nil || p.Gang != m.unit.Members[0].Gang) &&
		(m.hindered || m.of(p, nil, &spending{}) == "")
}

func (m *moving) candidate(p *state.Pod) (candidate, bool) {
	// Small pods are spared first, so that fewer have to move.
	c := candidate{placed: p.Placed, pod: p, started: gpusOf(p.Placed)}
	return c, m.movable(p.Placed) && !slices.ContainsFunc(m.ruledOut, func(other *cluster.Pod) bool { return fitAlike(p.Placed, other) })
}

func fitAlike(a, b *cluster.Pod) bool {
	x, y := &a.Object.Spec, &b.Object.Spec
	return slices.Equal(a.Request.Demand, b.Request.Demand) && maps.Equal(x.NodeSelector, y.NodeSelector) &&
		reflect.DeepEqual(x.Affinity, y.Affinity) && reflect.DeepEqual(x.Tolerations, y.Tolerations) && reflect.DeepEqual(x.Volumes, y.Volumes)
}

func (m *moving) holders() (map[int64]nodeset.Set, int32) {
	return m.state.Holders(func(t state.Tier) (int64, bool) {
		return 0, m.hindered || t.Scheduler == workload.ThisInstance && m.state.Defragments(t.Queue)
	}), 0
}

// mayGo is for quota, of which a move frees none.
func (m *moving) mayGo(state.Tier) bool { return false }
