// Package preemption chooses the pods that have to go for a unit to fit: by
// priority within its queue, and by reclaim between queues. For a lone pod among
// lone pods it does so by kube-scheduler's rules. The same search finds the pods
// whose end a starving unit should wait for. It only plans, and changes nothing.
package preemption

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// MaxThoroughCandidates is the most candidates among which every set of victims is
// considered, for a unit that could not be placed one member at a time.
const MaxThoroughCandidates = 64

// Plan is where a unit will fit once the victims are gone.
type Plan struct {
	Rooms   []*reservation.Room
	Victims []*cluster.Pod
}

// Failure says why no eviction would help.
type Failure struct {
	refusals placement.Histogram
}

// Message ends kube-scheduler's message for one pod. resolvable counts the nodes whose refusal evictions might lift.
func (f Failure) Message(nodes, resolvable int) string {
	if f.refusals.Total == 0 {
		f.refusals.Add(noVictims, resolvable)
	}
	f.refusals.Add(notHelpful, nodes-f.refusals.Total)
	return f.refusals.Message(nodes)
}

// Preempt returns a plan of evictions for a unit that does not fit, or nil. The
// plan has no victims if the unit fits after all, as it may after a pause.
func Preempt(s *placement.Search) (*Plan, Failure) {
	u, queue := s.Unit, s.Queue()
	policy := &evicting{unit: u, gang: u.Members[0].Gang, entitlement: s.Entitlement(s.MostDemand())}
	critical := u.Priority >= scheduling.SystemCriticalPriority
	if policy.entitlement == nil && !critical && !queue.HoldsBelow(u.Priority) && !s.State.Quota.OthersHoldBelow(u.Priority) {
		return nil, Failure{}
	}
	p := planner{newEvictor(s, policy, true), policy}
	plan := p.find(p.alreadyLeaving())
	if plan != nil {
		plan = p.secondThoughts(plan)
	} else if u.Need > 1 || len(u.Members) > 1 || len(u.MinResources) > 0 {
		plan = p.thorough()
	}
	if plan != nil && plan.pauses != s.Pauses() {
		// Other work may have taken the room since, or changed who may be evicted.
		plan = p.without(plan.Victims)
		s.Obstacles.Disturbed = s.Obstacles.Disturbed || plan == nil
	}
	if plan == nil {
		return nil, Failure{p.refusals}
	}
	return &plan.Plan, Failure{}
}

// Drain returns the room that a unit will have once some running pods have ended,
// or nil. If pinned, each member keeps to the node that is reserved for it.
func Drain(s *placement.Search, pinned bool) *Plan {
	policy := draining{s.State, s.Unit.Members[0].Gang}
	if found := s.Find(placement.Approach{Evictor: newEvictor(s, policy, false), Ends: policy.ends, Pinned: pinned}); found != nil {
		return &closed(s, found).Plan
	}
	return nil
}

// draft is a Plan, and how often the search had paused when it was made.
type draft struct {
	Plan
	pauses int
}

// closed takes what is to be kept of a placement, and undoes it.
func closed(s *placement.Search, found *placement.Plan) *draft {
	d := &draft{pauses: s.Pauses()}
	d.Victims = slices.Clone(found.Removed)
	for _, a := range found.Assignments {
		d.Rooms = append(d.Rooms, &reservation.Room{Node: a.Node.Name, Pod: a.Pod})
	}
	d.Rooms = append(d.Rooms, found.Remainder...)
	s.Close()
	return d
}

type planner struct {
	*evictor
	evicting *evicting
}

// find places the unit with some victims taken first, and with more as it needs them.
func (p planner) find(first []*cluster.Pod) *draft {
	found := p.search.Find(placement.Approach{Without: first, Evictor: p.evictor, Accept: func(found *placement.Plan) bool {
		return p.justifies(found.Demand(), found.Removed)
	}})
	if found == nil {
		return nil
	}
	return closed(p.search, found)
}

// justifies judges a whole set of victims, by what the chosen members really take.
func (p planner) justifies(demand resources.Demand, pods []*cluster.Pod) bool {
	estimate := p.evicting.entitlement
	defer func() { p.evicting.entitlement = estimate }()
	p.evicting.entitlement = p.search.Entitlement(demand)
	victims := make([]candidate, len(pods))
	for i, placed := range pods {
		pod := p.state.PodOf(placed)
		if pod == nil {
			return false
		}
		var ok bool
		// A pod that is leaving anyway needs no justification.
		if victims[i], ok = p.policy.candidate(pod); !ok && !pod.Leaving() {
			return false
		}
	}
	all, ok := p.withWholeGangs(&toll{}, victims)
	return ok && len(all) == len(victims) && p.allows(&toll{}, victims)
}

// alreadyLeaving returns the victims of a gang's earlier plan. Were their room not
// counted first, it would evict others while they take their time.
func (p planner) alreadyLeaving() (leaving []*cluster.Pod) {
	seen := sets.New[*cluster.Node]()
	for _, r := range p.search.Own {
		for _, room := range r.Rooms {
			n := room.Slot()
			if p.search.Unit.Gang == nil || r.Kind == reservation.Starvation || !n.Exists() || seen.Has(n) {
				continue
			}
			seen.Insert(n)
			for _, placed := range n.Pods {
				if c, ok := p.policy.candidate(p.state.PodOf(placed)); ok && c.pod.Leaving() {
					leaving = append(leaving, placed)
				}
			}
		}
	}
	return leaving
}

// secondThoughts tries again with only the victims that could not be spared taken
// first. Gangs that go whole free room on other nodes, and victims on the unit's
// nodes free quota. Either may spare victims that were chosen before them.
func (p planner) secondThoughts(d *draft) *draft {
	used := sets.New[string]()
	for _, room := range d.Rooms {
		used.Insert(room.Node)
	}
	var victims []candidate
	for _, placed := range d.Victims {
		c, _ := p.policy.candidate(p.state.PodOf(placed))
		victims = append(victims, c)
	}
	gangs := broken(&toll{}, victims)
	inBrokenGang := func(v candidate) bool { return slices.Contains(gangs, v.gang()) }
	for _, keep := range []func(candidate) bool{
		func(v candidate) bool { return len(gangs) > 0 && (inBrokenGang(v) || v.pod.Leaving()) },
		func(v candidate) bool { return used.Has(v.placed.Node.Name) },
	} {
		first := slices.DeleteFunc(slices.Clone(victims), func(v candidate) bool { return !keep(v) })
		if len(first) == 0 || len(first) == len(victims) {
			continue
		}
		first, ok := p.withWholeGangs(&toll{}, first)
		if !ok || len(first) >= len(d.Victims) {
			continue
		}
		if again := p.find(podsOf(first)); again != nil && len(again.Victims) < len(d.Victims) {
			return again
		}
	}
	return d
}

// thorough considers every allowed set of victims, and every arrangement of the members in their room.
func (p planner) thorough() *draft {
	s := p.search
	if s.Obstacles.Lead != nil {
		return nil // Too few would fit even if all candidates went.
	}
	var candidates []candidate
	for n := range p.state.Cluster.Nodes() {
		if candidates = p.candidatesOn(candidates, n, &toll{}); len(candidates) > MaxThoroughCandidates {
			return nil
		}
	}
	trial := &unitTrial{planner: p}
	pauses := s.Pauses()
	victims, _ := choice{p.evictor, trial, &toll{}, func() bool { return s.OutOfWork() || p.lostAny(candidates, pauses) }}.choose(slices.Clone(candidates))
	if victims == nil {
		return nil
	}
	return p.without(podsOf(victims))
}

// without places the unit in the room of some victims, and takes no others.
func (p planner) without(victims []*cluster.Pod) *draft {
	found := p.search.Find(placement.Approach{Without: victims, Accept: func(found *placement.Plan) bool { return p.justifies(found.Demand(), found.Removed) }})
	if found == nil {
		return nil
	}
	return closed(p.search, found)
}

// lostAny reports whether a candidate has ended during a pause.
func (p planner) lostAny(candidates []candidate, pauses int) bool {
	lost := pauses != p.search.Pauses() && slices.ContainsFunc(candidates, func(c candidate) bool { return p.state.PodOf(c.placed) == nil })
	p.search.Obstacles.Disturbed = p.search.Obstacles.Disturbed || lost
	return lost
}

// unitTrial judges whether the whole unit fits.
type unitTrial struct {
	planner
	without []*cluster.Pod
}

func (t *unitTrial) Remove(p *cluster.Pod) { t.without = append(t.without, p) }

func (t *unitTrial) Add(p *cluster.Pod) {
	t.without = slices.DeleteFunc(t.without, func(other *cluster.Pod) bool { return other == p })
}

func (t *unitTrial) Fits() bool {
	defer t.search.Close()
	return t.search.Find(placement.Approach{Without: t.without, Bounded: true}) != nil
}
