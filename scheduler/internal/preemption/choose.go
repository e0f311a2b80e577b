package preemption

import (
	"cmp"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// trial says whether something fits, as pods are taken away and put back.
type trial interface {
	Remove(*cluster.Pod)
	Add(*cluster.Pod)
	Fits() bool
}

// choice picks the victims among candidates for one trial: a node, a queue's limit, or a whole unit.
type choice struct {
	*evictor
	trial trial
	// beside are the victims that are already taken.
	beside *toll
	// shortages is needed only if a candidate may be reclaimed.
	shortages func() shortages
	// exhausted reports whether to give up the search for an allowed set. It is called at each step, and by default allows stepsPerNode.
	exhausted func() bool
}

// choose returns the victims, with any whole gangs. It reports whether taking all
// candidates would help, and returns none if the policy allows no set that would.
func (c choice) choose(candidates []candidate) (victims []candidate, helps bool) {
	for _, v := range candidates {
		c.trial.Remove(v.placed)
	}
	if !c.trial.Fits() {
		return nil, false
	}
	slices.SortFunc(candidates, moreImportant)
	c.protect(c.beside, candidates)
	if victims, ok := c.fewest(candidates); ok {
		return victims, true
	}
	// The cheapest victims would take too much from one queue.
	if c.exhausted == nil {
		c.exhausted = afterSteps(len(candidates) + stepsPerNode)
	}
	cheapestFirst := slices.Clone(candidates)
	slices.Reverse(cheapestFirst)
	slices.SortStableFunc(cheapestFirst, func(a, b candidate) int { return cmp.Compare(rank(a.protected), rank(b.protected)) })
	return c.allowedSet(nil, cheapestFirst), true
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// fewest takes candidates that the trial is without, in the order of importance, and
// puts back each for which there is room: the protected first, as kube-scheduler does.
// It reports whether the rest are allowed. If not, it leaves the trial as it found it.
func (c choice) fewest(candidates []candidate) ([]candidate, bool) {
	victims := c.victims[:0]
	for _, protected := range []bool{true, false} {
		for _, v := range candidates {
			if v.protected == protected && !c.spares(v) {
				victims = append(victims, v)
			}
		}
	}
	c.victims = victims
	if len(victims) == 0 {
		victims = nil
	}
	if gangs := broken(c.beside, victims); len(gangs) > 0 {
		victims = c.spareForGangs(candidates, victims, gangs)
	}
	all, ok := c.withWholeGangs(c.beside, victims)
	if ok && anyReclaimed(all) {
		all = slices.Clone(all)
		c.narrow(all, c.beside, c.shortages())
	}
	if ok && c.allows(c.beside, all) {
		if len(all) != len(victims) {
			c.protect(c.beside, all)
		}
		return all, true
	}
	for _, v := range candidates {
		if !contains(victims, v) {
			c.trial.Remove(v.placed)
		}
	}
	return nil, false
}

func contains(list []candidate, c candidate) bool {
	return slices.ContainsFunc(list, func(other candidate) bool { return other.placed == c.placed })
}

// spares puts candidates back, if there is still room then.
func (c choice) spares(candidates ...candidate) bool {
	for _, v := range candidates {
		c.trial.Add(v.placed)
	}
	if c.trial.Fits() {
		return true
	}
	for _, v := range candidates {
		c.trial.Remove(v.placed)
	}
	return false
}

// spareForGangs counts the room of gangs that have to go whole, which may spare the other victims.
func (c choice) spareForGangs(candidates, victims []candidate, gangs []*workload.Gang) []candidate {
	inGang := map[*workload.Gang][]candidate{}
	for _, v := range candidates {
		if g := v.gang(); slices.Contains(gangs, g) {
			inGang[g] = append(inGang[g], v)
			if !contains(victims, v) {
				c.trial.Remove(v.placed)
			}
		}
	}
	victims = slices.DeleteFunc(victims, func(v candidate) bool { return inGang[v.gang()] != nil || c.spares(v) })
	for _, g := range gangs {
		if !c.spares(inGang[g]...) {
			victims = append(victims, inGang[g]...)
		}
	}
	return victims
}

// mayGrowInto reports whether victims are allowed, or may be once more of the rest have made one of their gangs go whole.
func (c choice) mayGrowInto(victims, rest []candidate) bool {
	victims = slices.DeleteFunc(slices.Clone(victims), func(v candidate) bool {
		return v.reclaimed && v.gang() != nil && slices.ContainsFunc(rest, func(other candidate) bool { return other.gang() == v.gang() })
	})
	all, ok := c.withWholeGangs(c.beside, victims)
	return ok && c.allows(c.beside, all)
}

// allowedSet searches for victims that the policy allows together. The trial is
// without those taken and without the rest, and fits. Each of the rest is taken
// if it may be, and else, or if that leads nowhere, left if there is still room.
func (c choice) allowedSet(taken, rest []candidate) []candidate {
	if c.exhausted() {
		return nil
	}
	if len(rest) == 0 {
		victims, _ := c.fewest(slices.SortedFunc(slices.Values(taken), moreImportant))
		return victims
	}
	next := rest[0]
	more := append(slices.Clip(taken), next)
	if c.mayGrowInto(more, rest[1:]) {
		if victims := c.allowedSet(more, rest[1:]); victims != nil {
			return victims
		}
	}
	// Taking one that stands in for it would only repeat what has just failed.
	var left, others []candidate
	for _, v := range rest {
		if v.placed == next.placed || v.standsInFor(next) {
			left = append(left, v)
		} else {
			others = append(others, v)
		}
	}
	if !c.spares(left...) {
		return nil
	}
	victims := c.allowedSet(taken, others)
	if victims == nil {
		for _, v := range left {
			c.trial.Remove(v.placed)
		}
	}
	return victims
}
