package preemption

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// toll adds up what a set of victims costs their queues, gangs and disruption budgets.
type toll struct {
	victims sets.Set[*cluster.Pod]
	queues  quota.Losses
	gangs   map[*workload.Gang]workload.Loss
	budgets spending
}

// spending is how many disruptions have been taken from each budget, on top of an earlier spending.
type spending struct {
	earlier, own map[*state.Budget]int32
}

// further returns a spending on top of this one, which must be on top of no other.
func (s spending) further() *spending { return &spending{earlier: s.own} }

func (s *spending) add(budget *state.Budget) (total int32) {
	if s.own == nil {
		s.own = map[*state.Budget]int32{}
	}
	s.own[budget]++
	return s.earlier[budget] + s.own[budget]
}

// taken returns the toll of the pods that the try in hand has removed.
func (e *evictor) taken() *toll {
	removed := e.search.Removed()
	if e.try != e.search.Try() {
		e.try = e.search.Try()
		e.toll = toll{sets.New[*cluster.Pod](), quota.Losses{}, map[*workload.Gang]workload.Loss{}, spending{}}
	}
	var victims []candidate
	for _, placed := range removed[len(e.toll.victims):] {
		c, _ := e.chosen(e.state.PodOf(placed))
		victims = append(victims, c)
	}
	if anyReclaimed(victims) {
		e.addLosses(e.toll.queues, &e.toll, victims)
	}
	for _, c := range victims {
		e.toll.victims.Insert(c.placed)
		e.spend(&e.toll.budgets, c)
		addToGang(e.toll.gangs, nil, c)
	}
	return &e.toll
}

// keepGrounds remembers those of victims that have been chosen.
func (e *evictor) keepGrounds(victims []candidate) {
	for _, v := range victims {
		if v.reclaimed {
			e.grounds[v.placed] = v.grounds
		}
	}
}

// chosen is policy.candidate for a pod that has been taken.
func (e *evictor) chosen(p *state.Pod) (candidate, bool) {
	c, ok := e.policy.candidate(p)
	c.grounds &= e.grounds[p.Placed]
	return c, ok
}

// addToGang adds a candidate to its gang's loss, which starts from that in base. It reports whether the gang can spare all that.
func addToGang(losses, base map[*workload.Gang]workload.Loss, c candidate) bool {
	g := c.gang()
	if g == nil {
		return true
	}
	loss, known := losses[g]
	if !known {
		loss = base[g].Clone()
	}
	loss.Add(&c.pod.Pod)
	losses[g] = loss
	return g.CanSpare(loss)
}

// broken returns the gangs that victims would leave below their minimum, beside those in a toll.
func broken(beside *toll, victims []candidate) (gangs []*workload.Gang) {
	var losses map[*workload.Gang]workload.Loss
	for _, v := range victims {
		if v.gang() == nil {
			continue
		}
		if losses == nil {
			losses = map[*workload.Gang]workload.Loss{}
		}
		if !addToGang(losses, beside.gangs, v) && !slices.Contains(gangs, v.gang()) {
			gangs = append(gangs, v.gang())
		}
	}
	return gangs
}

// withWholeGangs adds all members, on any node, of the gangs that victims would break.
// It reports false if one of those members may not be taken.
func (e *evictor) withWholeGangs(beside *toll, victims []candidate) ([]candidate, bool) {
	gangs := broken(beside, victims)
	if len(gangs) == 0 {
		return victims, true
	}
	all := slices.DeleteFunc(slices.Clone(victims), func(v candidate) bool { return slices.Contains(gangs, v.gang()) })
	for _, g := range gangs {
		members, ok := e.membersOf(g)
		if !ok {
			return nil, false
		}
		for _, member := range members {
			if !beside.victims.Has(member.placed) {
				all = append(all, member)
			}
		}
	}
	return all, true
}

// membersOf returns those that hold room, and reports false if one may not be taken. It remembers its answers until a pause.
func (e *evictor) membersOf(g *workload.Gang) ([]candidate, bool) {
	e.forgetIfPaused()
	members, known := e.members[g]
	if known {
		return members, members != nil
	}
	for _, member := range slices.SortedFunc(g.Members(), workload.CompareAge) {
		if !member.State.Holds() {
			continue
		}
		c, ok := e.policy.candidate(e.state.Pod(member.Object.UID))
		if !ok {
			members = nil
			break
		}
		c.role = essential
		members = append(members, c)
	}
	if members != nil && !e.allows(&toll{}, members) {
		members = nil
	}
	e.members[g] = members
	return members, members != nil
}

// protect marks the candidates that their budgets would not cover, if all were to go in order beside those in a toll.
func (e *evictor) protect(beside *toll, candidates []candidate) {
	if e.state.Budgets.Empty() || e.evicting == nil {
		return
	}
	spent := beside.budgets.further()
	for i := range candidates {
		candidates[i].protected = e.spend(spent, candidates[i])
	}
}

// budgetsOf remembers its answers until a pause.
func (e *evictor) budgetsOf(p *cluster.Pod) []*state.Budget {
	if e.state.Budgets.Empty() || e.evicting == nil {
		return nil
	}
	e.forgetIfPaused()
	budgets, known := e.budgets[p.LabelGroup]
	if !known {
		budgets = e.state.Budgets.Selecting(p.Object)
		e.budgets[p.LabelGroup] = budgets
	}
	return budgets
}

// spend charges a pod's eviction, and reports whether that overdraws a budget.
func (e *evictor) spend(spent *spending, c candidate) (overdrawn bool) {
	pod := c.placed.Object
	for _, budget := range e.budgetsOf(c.placed) {
		allowed := budget.Status.DisruptionsAllowed
		switch {
		case budget.Charged(pod):
			continue
		case c.reclaimed:
			allowed = budget.Allowed(e.evicting.now)
		case overdrawn || budget.Selector.Empty() || len(pod.Labels) == 0:
			continue // Priority goes by kube-scheduler's reading of a budget.
		}
		if spent.add(budget) > allowed {
			overdrawn = true
			if c.reclaimed {
				e.evicting.noteChangeAt(budget.DoubtedUntil)
			}
		}
	}
	return overdrawn
}
