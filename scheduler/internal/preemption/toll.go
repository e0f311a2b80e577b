package preemption

import (
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// toll adds up what a set of victims costs their queues, gangs and disruption budgets.
type toll struct {
	victims sets.Set[*cluster.Pod]
	queues  map[quota.Level]resources.Amounts
	gangs   map[*workload.Gang]gangLoss
	budgets spending
}

type gangLoss struct {
	members int
	amounts resources.Amounts
}

// spending is how many disruptions have been taken from each budget.
type spending map[*policyv1.PodDisruptionBudget]int32

// taken returns the toll of the pods that the try in hand has removed.
func (e *evictor) taken() *toll {
	removed := e.search.Removed()
	if e.try != e.search.Try() {
		e.try = e.search.Try()
		e.toll = toll{sets.New[*cluster.Pod](), map[quota.Level]resources.Amounts{}, map[*workload.Gang]gangLoss{}, spending{}}
	}
	for _, placed := range removed[len(e.toll.victims):] {
		c, _ := e.policy.candidate(e.state.PodOf(placed))
		e.toll.victims.Insert(placed)
		e.spend(e.toll.budgets, placed)
		e.addLoss(e.toll.queues, nil, c, e.toll.gangs[c.gang()].members == 0)
		addToGang(e.toll.gangs, nil, c)
	}
	return &e.toll
}

// addLoss adds a candidate to its level's loss, which starts from that in base.
// The first victim of a gang also stands for the minResources that are reserved for it, which end with the gang.
func (e *evictor) addLoss(losses, base map[quota.Level]resources.Amounts, c candidate, firstOfGang bool) {
	if !e.policy.reclaims(c) {
		return
	}
	level := levelOf(c.pod)
	if losses[level] == nil {
		losses[level] = resources.Amounts{}
		maps.Copy(losses[level], base[level])
	}
	losses[level].Add(c.pod.Demand, 1)
	if g := c.gang(); g != nil && firstOfGang {
		if r := e.state.Reservations.OfGang(g); r != nil && r.Kind == reservation.MinResources {
			losses[level].Add(r.Demand(), 1)
		}
	}
}

// addToGang adds a candidate to its gang's loss, which starts from that in base. It reports whether the gang can spare all that.
func addToGang(losses, base map[*workload.Gang]gangLoss, c candidate) bool {
	g := c.gang()
	if g == nil {
		return true
	}
	loss, known := losses[g]
	if !known {
		loss = gangLoss{base[g].members, resources.Amounts{}}
		maps.Copy(loss.amounts, base[g].amounts)
	}
	loss.members++
	loss.amounts.Add(c.pod.Demand, 1)
	losses[g] = loss
	return g.CanSpare(loss.members, loss.amounts)
}

// allows reports whether victims may go together, beside those in a toll.
func (e *evictor) allows(beside *toll, victims []candidate) bool {
	var (
		losses map[quota.Level]resources.Amounts
		gangs  sets.Set[*workload.Gang]
	)
	for _, v := range victims {
		if e.policy.reclaims(v) {
			if losses == nil {
				losses, gangs = map[quota.Level]resources.Amounts{}, sets.New[*workload.Gang]()
			}
			e.addLoss(losses, beside.queues, v, !gangs.Has(v.gang()) && beside.gangs[v.gang()].members == 0)
			gangs.Insert(v.gang())
		}
	}
	return e.policy.allows(losses)
}

// broken returns the gangs that victims would leave below their minimum, beside those in a toll.
func broken(beside *toll, victims []candidate) (gangs []*workload.Gang) {
	var losses map[*workload.Gang]gangLoss
	for _, v := range victims {
		if v.gang() == nil {
			continue
		}
		if losses == nil {
			losses = map[*workload.Gang]gangLoss{}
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
	if len(e.state.Budgets) == 0 || !e.evicts {
		return
	}
	spent := spending{}
	maps.Copy(spent, beside.budgets)
	for i := range candidates {
		candidates[i].protected = e.spend(spent, candidates[i].placed)
	}
}

// spend charges a pod's eviction, and reports whether that overdraws a budget.
func (e *evictor) spend(spent spending, p *cluster.Pod) bool {
	if len(p.LabelGroup.Labels) == 0 {
		return false
	}
	for _, budget := range e.state.Budgets[p.LabelGroup.Namespace] {
		if _, charged := budget.Status.DisruptedPods[p.Object.Name]; charged || !budget.Selector.Matches(p.LabelGroup.Labels) {
			continue
		}
		spent[budget.PodDisruptionBudget]++
		if spent[budget.PodDisruptionBudget] > budget.Status.DisruptionsAllowed {
			return true
		}
	}
	return false
}
