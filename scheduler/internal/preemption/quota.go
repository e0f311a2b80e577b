package preemption

import (
	"cmp"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// MakeQuota implements placement.Evictor. Its victims may be on any nodes. They are the queue's own pods of
// a lower priority and, where it is a queue above that is full, those that have borrowed the unit's guarantee there.
func (e *evictor) MakeQuota(demand resources.Demand) bool {
	queue, taken := e.search.Queue(), e.taken()
	trial := &quotaTrial{search: e.search, demand: demand, change: slices.Clone(e.search.QueueChange())}
	short := shortages{nil: queue.Lacking(demand, trial.change)}
	candidates := e.cheapestUnder(cmp.Or(queue.FullAbove(demand, trial.change), queue), trial, taken)
	for _, c := range candidates {
		trial.Add(c.placed)
	}
	victims, _ := choice{evictor: e, trial: trial, beside: taken, shortages: func() shortages { return short }}.choose(candidates)
	e.keepGrounds(victims)
	for _, v := range victims {
		e.search.Remove(v.placed)
	}
	return len(victims) > 0
}

// cheapestUnder takes candidates out of a trial until it fits. A queue may have a
// great many pods, so only the cheapest that suffice are ranked against each other.
func (e *evictor) cheapestUnder(capped *quota.Account, trial *quotaTrial, taken *toll) (candidates []candidate) {
	for _, protectedToo := range []bool{false, true} {
		spent := taken.budgets.further()
		for _, c := range e.candidatesUnder(capped) {
			if trial.Fits() {
				return candidates
			}
			if taken.victims.Has(c.placed) || contains(candidates, c) || !e.gangCanLose(taken, candidates, c) || !e.gainsQuota(trial, taken, candidates, c) {
				continue
			}
			if protectedToo || !e.spend(spent, c) {
				candidates = append(candidates, c)
				trial.Remove(c.placed)
			}
		}
	}
	return candidates
}

// gainsQuota reports whether a candidate holds any of what is lacking, and may go for that beside others.
func (e *evictor) gainsQuota(trial *quotaTrial, beside *toll, others []candidate, c candidate) bool {
	lacking, freed := e.search.Queue().LackingIn(e.state.Quota.Queue(c.pod.Queue()), trial.demand, trial.change), e.state.Freed(c.pod)
	lacks := func(name resources.Name) bool { return lacking[name] > 0 }
	switch {
	case !slices.ContainsFunc(freed, func(s resources.Scalar) bool { return lacks(s.Name) }):
		return false
	case !c.reclaimed:
		return true
	case !c.byShare && e.evicting.entitlement.Needed(levelOf(c.pod), freed, lacking, lacks) == 0:
		return false
	}
	all, ok := e.withWholeGangs(beside, append(slices.Clip(others), c))
	return ok && e.allows(beside, all)
}

// gangCanLose reports whether a candidate's gang can spare it beside others, or else may go whole.
func (e *evictor) gangCanLose(beside *toll, others []candidate, c candidate) bool {
	if c.gang() == nil {
		return true
	}
	_, breakable := e.membersOf(c.gang())
	return breakable || !slices.Contains(broken(beside, append(slices.Clip(others), c)), c.gang())
}

// candidatesUnder returns those in a queue and below it: those that cost nothing, and then the least important.
func (e *evictor) candidatesUnder(capped *quota.Account) []candidate {
	e.forgetIfPaused()
	if e.underCap != nil && e.capped == capped && e.underCapIn == e.search.Tries() {
		return e.underCap
	}
	all := []candidate{}
	counts := func(t state.Tier) bool {
		return t.Scheduler == workload.ThisInstance && capped.Contains(e.state.Quota.Queue(t.Queue)) && e.policy.mayGo(t)
	}
	for p := range e.state.PodsIn(counts) {
		c, ok := e.policy.candidate(p)
		if ok && len(broken(&toll{}, []candidate{c})) > 0 {
			c.role = essential
			_, ok = e.membersOf(c.gang())
		}
		if ok {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(rank(!e.costsNothing(a)), rank(!e.costsNothing(b))), moreImportant(b, a), workload.CompareAge(&b.pod.Pod, &a.pod.Pod))
	})
	e.underCap, e.capped, e.underCapIn = all, capped, e.search.Tries()
	return all
}

// quotaTrial judges the limits of a queue, and of those above it.
type quotaTrial struct {
	search *placement.Search
	demand resources.Demand
	change quota.Change
}

func (t *quotaTrial) Remove(p *cluster.Pod) { t.search.AddPod(&t.change, p, -1) }
func (t *quotaTrial) Add(p *cluster.Pod)    { t.search.AddPod(&t.change, p, 1) }
func (t *quotaTrial) Fits() bool            { return t.search.Queue().Allows(t.demand, t.change) }
