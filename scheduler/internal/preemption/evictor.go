package preemption

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// What a node answers if preemption is not even tried there.
var (
	notHelpful = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "Preemption is not helpful for scheduling")
	noVictims  = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "No preemption victims found for incoming pod")

	deletionRefused = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) had pods that the API server has refused to delete")
)

// stepsPerNode bounds the search for an allowed set of victims on one node, beyond one pass over its pods.
const stepsPerNode = 256

// evictor takes victims out of a search's transaction, one member's at a time.
type evictor struct {
	search *placement.Search
	state  *state.State
	policy policy
	// evicting is the policy, or nil if the victims are only waited for.
	evicting *evicting
	// grounds are those for which each reclaimed victim was chosen.
	grounds map[*cluster.Pod]quota.Grounds
	// refusals says why evictions would not help on the nodes that have candidates, in the latest search of them.
	refusals placement.Histogram
	// shortlists are those of the try with the number listedIn.
	shortlists map[*class.Class]*shortlist
	listedIn   int

	// toll is that of try.
	try  *state.Transaction
	toll toll
	// These hold while the search has had as many pauses as this.
	pauses  int
	members map[*workload.Gang][]candidate
	budgets map[*cluster.LabelGroup][]*state.Budget
	// underCap are the candidates in the queue capped and below it. They lack the victims that the try with the number underCapIn had taken.
	underCap   []candidate
	capped     *quota.Account
	underCapIn int

	scratch, victims []candidate
}

var _ placement.Evictor = (*evictor)(nil)

func newEvictor(s *placement.Search, p policy) *evictor {
	e := &evictor{
		search: s, state: s.State, policy: p, pauses: s.Pauses(), grounds: map[*cluster.Pod]quota.Grounds{}, shortlists: map[*class.Class]*shortlist{},
		members: map[*workload.Gang][]candidate{}, budgets: map[*cluster.LabelGroup][]*state.Budget{},
	}
	e.evicting, _ = p.(*evicting)
	return e
}

func (e *evictor) forgetIfPaused() {
	if pauses := e.search.Pauses(); pauses != e.pauses {
		e.pauses, e.underCap = pauses, nil
		clear(e.members)
		clear(e.budgets)
	}
}

// candidatesOn appends the pods of a node that may each be taken, beside those in a toll.
func (e *evictor) candidatesOn(candidates []candidate, n *cluster.Node, beside *toll) []candidate {
	var losses map[*workload.Gang]workload.Loss
	for _, placed := range n.Pods {
		p := e.state.PodOf(placed)
		if p == nil {
			continue // It is one of the unit's own, in the transaction.
		}
		c, ok := e.policy.candidate(p)
		if !ok {
			continue
		}
		if g := c.gang(); g != nil {
			if losses == nil {
				losses = map[*workload.Gang]workload.Loss{}
			}
			members, breakable := e.membersOf(g)
			switch {
			case p.Seat.Role != "" && !g.CanSpareMember(&p.Pod):
				// It takes all others with it, so it ranks above any that the gang could spare.
				c.role = essential
				for _, other := range members {
					c.priority, c.own = max(c.priority, other.priority), max(c.own, other.own)
				}
			case !addToGang(losses, beside.gangs, c):
				c.role = essential
			}
			// Which members are the surplus is open, so one is left out only if it can be neither that nor go with the rest.
			if !breakable && len(broken(beside, []candidate{c})) > 0 {
				continue
			}
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// AppendCandidates implements placement.Evictor.
func (e *evictor) AppendCandidates(pods []*cluster.Pod, n *cluster.Node) []*cluster.Pod {
	e.scratch = e.candidatesOn(e.scratch[:0], n, e.taken())
	for _, c := range e.scratch {
		pods = append(pods, c.placed)
	}
	return pods
}

// Rank implements placement.Evictor.
func (e *evictor) Rank(p *cluster.Pod) int32 {
	if e.evicting != nil {
		return p.Priority
	}
	c, _ := e.policy.candidate(e.state.PodOf(p))
	return c.priority
}

// Price implements placement.Evictor. It leaves out what only breaks ties between nodes.
func (e *evictor) Price() placement.Price {
	var victims []candidate
	for _, placed := range e.search.Removed() {
		if c, _ := e.chosen(e.state.PodOf(placed)); !e.costsNothing(c) {
			victims = append(victims, c)
		}
	}
	e.protect(&toll{}, victims)
	c := costOf(victims)
	return placement.Price{int64(c.protected), int64(c.lastResorts), c.remotest, int64(c.highest), int64(c.highestOwn), c.lostHours, c.priorities}
}

// costsNothing is true of a victim that is leaving anyway. One that is only waited for costs the time that it takes.
func (e *evictor) costsNothing(c candidate) bool { return e.evicting != nil && c.pod.Leaving() }

// option is a node, or none, and the pods that must go for it. Those of a gang may be on other nodes.
type option struct {
	node    *cluster.Node
	victims []candidate
	cost    cost
}

// MakeRoom implements placement.Evictor. It takes the cheapest victims on a shortlist of nodes.
func (e *evictor) MakeRoom(want placement.Want) *cluster.Node {
	var best option
	if n := want.Only(); n != nil {
		best, _ = e.optionOn(want, n)
	} else {
		best = e.bestOption(want)
	}
	e.keepGrounds(best.victims)
	for _, v := range best.victims {
		e.search.Remove(v.placed)
	}
	return best.node
}

// optionOn returns victims that are valid until its next call.
func (e *evictor) optionOn(want placement.Want, n *cluster.Node) (option, *fwk.Status) {
	trial := want.Try(n)
	switch refusal := trial.Refusal(); {
	case refusal == nil && want.Prepare(n): // Its devices had only been taken to be free.
		e.search.Checkpoint()
		return e.optionOn(want, n)
	case refusal.Code() != fwk.Unschedulable:
		return option{}, notHelpful
	}
	taken := e.taken()
	e.scratch = e.candidatesOn(e.scratch[:0], n, taken)
	if len(e.scratch) == 0 {
		return option{}, e.whyNoVictims(n)
	}
	if want.Prepare(n) {
		e.search.Checkpoint()
		return e.optionOn(want, n)
	}
	short := func() shortages { return shortages{n: e.search.Shortage(n, want.Demand(n))} }
	victims, helps := choice{evictor: e, trial: trial, beside: taken, shortages: short}.choose(e.scratch)
	switch {
	case !helps && e.whyNoVictims(n) == noVictims:
		return option{}, trial.Refusal()
	case victims == nil:
		return option{}, e.whyNoVictims(n)
	default:
		return option{n, victims, costOf(victims)}, nil
	}
}

func (e *evictor) whyNoVictims(n *cluster.Node) *fwk.Status {
	if e.state.HasProtected(n) {
		return deletionRefused
	}
	return noVictims
}

func afterSteps(steps int) func() bool {
	return func() bool {
		steps--
		return steps < 0
	}
}
