// Package preemption chooses the pods that have to go for a unit to fit: by
// priority within its queue, and by reclaim between queues. For a lone pod among
// lone pods it does so by kube-scheduler's rules. The same search finds the pods
// whose end a starving unit should wait for. It only plans, and changes nothing.
package preemption

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// MaxThoroughCandidates is the most candidates among which every set of victims is
// considered, for a unit that could not be placed one member at a time.
const MaxThoroughCandidates = 64

// Plan is where a unit will fit once the victims are gone.
type Plan struct {
	Rooms   []*reservation.Room
	Victims []*cluster.Pod
	// Rules are those of the Victims, if they are to be evicted.
	Rules []verdict.Rule
	// Reclaims is set if any of them holds the unit's guarantee.
	Reclaims bool
	// FreesDevices is set if the unit counts on the DRA devices of any.
	FreesDevices bool
}

// Failure says why no eviction would help.
type Failure struct {
	refusals placement.Histogram
	// ChangesAt, if set, is when a minRuntime or a doubt about a budget ends.
	ChangesAt time.Time
	// TooYoung is set if a minRuntime has spared a pod.
	TooYoung bool
}

// Message ends kube-scheduler's message for one pod. resolvable counts the nodes whose refusal evictions might lift.
func (f Failure) Message(nodes, resolvable int) string {
	f.refusals.Add(noVictims, resolvable-f.refusals.Total)
	f.refusals.Add(notHelpful, nodes-f.refusals.Total)
	return f.refusals.Message(nodes)
}

// Preempt returns a plan of evictions for a unit that does not fit, or nil. The
// plan has no victims if the unit fits after all, as it may after a pause.
func Preempt(s *placement.Search, now time.Time) (plan *Plan, failure Failure) {
	// What a pod takes of shared GPUs depends on its cards. Victims that the most would justify
	// will do wherever it goes, but cards that it never gets must not cost it its share.
	demands := slices.CompactFunc([]resources.Demand{s.MostDemand(), s.LeastDemand()}, slices.Equal)
	// A pool in which the queue is full is tried by itself, after the nodes that need no quota freed.
	pools := slices.Insert(s.FullPools(), 0, nil)
	defer s.Confine(nil)
	for _, pool := range pools {
		s.Confine(pool)
		for i, demand := range demands {
			entitlement := s.Entitlement(demand)
			if i > 0 && entitlement == nil {
				break
			}
			// Members of a lower priority may fit where the highest do not, and may evict fewer.
			for _, priority := range prioritiesOf(s.Unit) {
				plan, latest := preempt(s, entitlement, priority, now)
				if plan != nil {
					return plan, latest
				}
				if pool == nil {
					failure.refusals = latest.refusals
				}
				failure.ChangesAt, failure.TooYoung = instant.Earliest(failure.ChangesAt, latest.ChangesAt), failure.TooYoung || latest.TooYoung
			}
		}
	}
	return nil, failure
}

// prioritiesOf returns those with which a unit may evict, the highest first, as its members are.
func prioritiesOf(u *workload.Unit) (priorities []int32) {
	for _, p := range u.Members {
		if p.Priority() <= u.Priority {
			priorities = append(priorities, p.Priority())
		}
	}
	return slices.Compact(priorities)
}

func preempt(s *placement.Search, entitlement *quota.Entitlement, priority int32, now time.Time) (*Plan, Failure) {
	u := s.Unit
	if entitlement == nil && !u.Critical && !s.Queue().HoldsBelow(priority) && !s.State.Quota.OthersHoldBelow(u.OwnPriority) {
		return nil, Failure{}
	}
	p := planner{newEvictor(s, &evicting{state: s.State, unit: u, priority: priority, gang: u.Members[0].Gang, entitlement: entitlement, now: now})}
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
		return nil, Failure{p.refusals, p.evicting.changesAt, p.evicting.tooYoung}
	}
	return &plan.Plan, Failure{}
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

type planner struct{ *evictor }

// find places the unit with some victims taken first, and with more as it needs them.
func (p planner) find(first []*cluster.Pod) *draft {
	return p.draft(placement.Approach{Without: first, Evictor: p.evictor})
}

// without places the unit in the room of some victims, and takes no others.
func (p planner) without(victims []*cluster.Pod) *draft {
	return p.draft(placement.Approach{Without: victims})
}

// takes leaves out the members whose priority would not justify the victims.
func (p planner) takes() func(*workload.Pod) bool {
	if p.evicting == nil || p.evicting.priority <= p.search.Unit.Lowest {
		return nil
	}
	least := p.evicting.priority
	return func(member *workload.Pod) bool { return member.Priority() >= least }
}

// yields is nil unless the unit may reclaim DRA devices.
func (p planner) yields() func(*cluster.Pod) bool {
	if p.evicting.entitlement == nil || p.state.Devices.Empty() || !slices.ContainsFunc(p.search.Unit.Sets, func(set workload.PodSet) bool { return set.Class.HasClaims }) {
		return nil
	}
	return p.evicting.yields
}

func (p planner) draft(a placement.Approach) *draft {
	var rules []verdict.Rule
	a.Accept = func(found *placement.Plan) (ok bool) {
		rules, ok = p.justify(found)
		return ok
	}
	a.Takes, a.Yields = p.takes(), p.yields()
	found := p.search.Find(a)
	if found == nil {
		return nil
	}
	d := closed(p.search, found)
	d.Rules, d.Reclaims = rules, slices.Contains(rules, verdict.ByGuarantee)
	d.FreesDevices = a.Yields != nil && slices.ContainsFunc(d.Victims, p.search.HoldsDevices)
	return d
}

// justify judges a whole set of victims, by the priority of the chosen members and what they really take.
func (p planner) justify(found *placement.Plan) ([]verdict.Rule, bool) {
	policy := p.evicting
	defer func(e *quota.Entitlement, priority int32) { policy.entitlement, policy.priority = e, priority }(policy.entitlement, policy.priority)
	policy.entitlement = p.search.EntitlementOf(p.search.Charge())
	for _, a := range found.Assignments {
		policy.priority = min(policy.priority, a.Pod.Priority())
	}
	victims := make([]candidate, len(found.Removed))
	for i, placed := range found.Removed {
		pod := p.state.PodOf(placed)
		if pod == nil {
			return nil, false
		}
		var ok bool
		// A pod that is leaving anyway needs no justification.
		if victims[i], ok = p.chosen(pod); !ok && !pod.Leaving() {
			return nil, false
		}
	}
	if all, ok := p.withWholeGangs(&toll{}, victims); !ok || len(all) != len(victims) || !p.allows(&toll{}, victims) {
		return nil, false
	}
	return p.rules(&toll{}, victims), true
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
	if s.Obstacles.RuledOut() {
		return nil // Too few would fit even if all candidates went.
	}
	var candidates []candidate
	var holders nodeset.Set
	byRemoteness, _ := p.policy.holders()
	for _, nodes := range byRemoteness {
		holders.Add(nodes)
	}
	holders.Keep(p.state.Cluster.Existing())
	for id := range holders.All() {
		if candidates = p.candidatesOn(candidates, p.state.Cluster.Slots()[id], &toll{}); len(candidates) > MaxThoroughCandidates {
			return nil
		}
	}
	trial := &unitTrial{planner: p}
	pauses := s.Pauses()
	exhausted := func() bool { return s.OutOfWork() || p.lostAny(candidates, pauses) }
	victims, _ := choice{evictor: p.evictor, trial: trial, beside: &toll{}, shortages: trial.shortages, exhausted: exhausted}.choose(slices.Clone(candidates))
	if victims == nil {
		return nil
	}
	p.keepGrounds(victims)
	return p.without(podsOf(victims))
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

func (t *unitTrial) plan() *placement.Plan {
	return t.search.Find(placement.Approach{Without: t.without, Takes: t.takes(), Yields: t.yields(), Bounded: true})
}

func (t *unitTrial) Fits() bool {
	defer t.search.Close()
	return t.plan() != nil
}

func (t *unitTrial) shortages() shortages {
	demands := shortages{}
	var underCaps resources.Amounts
	if t.plan() != nil {
		demands, underCaps = t.search.ChargesByNode(), t.search.Queue().Parent().Lacking(t.search.Charge(), t.search.Credit())
	}
	t.search.Close()
	for n, demand := range demands {
		demands[n] = t.search.Shortage(n, demand.Demand())
		// A victim must not give up under a cap what it would not have to on its node.
		for name, amount := range underCaps {
			demands[n][name] = max(demands[n][name], amount)
		}
	}
	return demands
}
