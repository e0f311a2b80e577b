package preemption

import (
	"cmp"
	"maps"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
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
	// ownQueue lacks the victims that the try with the number ownQueueIn had taken.
	ownQueue   []candidate
	ownQueueIn int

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
		e.pauses, e.ownQueue = pauses, nil
		clear(e.members)
		clear(e.budgets)
	}
}

// candidatesOn appends the pods of a node that may each be taken, beside those in a toll.
func (e *evictor) candidatesOn(candidates []candidate, n *cluster.Node, beside *toll) []candidate {
	var losses map[*workload.Gang]gangLoss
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
				losses = map[*workload.Gang]gangLoss{}
			}
			if !addToGang(losses, beside.gangs, c) {
				c.role = essential
			}
			// Which members are the surplus is open, so one is left out only if it can be neither that nor go with the rest.
			if _, breakable := e.membersOf(g); !breakable && len(broken(beside, []candidate{c})) > 0 {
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
	if trial.Refusal().Code() != fwk.Unschedulable {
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

// MakeQuota implements placement.Evictor. Its victims are the queue's own pods of a lower priority, on any nodes.
func (e *evictor) MakeQuota(demand resources.Demand) bool {
	if e.evicting == nil {
		return false
	}
	cheapestFirst := e.inOwnQueue()
	taken := e.taken()
	trial := &quotaTrial{queue: e.search.Queue(), demand: demand, change: maps.Clone(e.search.QueueChange())}
	// The queue may have a great many pods, so only the cheapest that suffice are ranked against each other.
	var candidates []candidate
	for _, protectedToo := range []bool{false, true} {
		spent := taken.budgets.further()
		for _, c := range cheapestFirst {
			if trial.Fits() {
				break
			}
			if taken.victims.Has(c.placed) || !trial.wouldGain(c.placed) || !e.gangCanLose(taken, candidates, c) {
				continue
			}
			if protectedToo && !contains(candidates, c) || !protectedToo && !e.spend(spent, c) {
				candidates = append(candidates, c)
				trial.Remove(c.placed)
			}
		}
	}
	for _, c := range candidates {
		trial.Add(c.placed)
	}
	victims, _ := choice{evictor: e, trial: trial, beside: taken}.choose(candidates)
	for _, v := range victims {
		e.search.Remove(v.placed)
	}
	return len(victims) > 0
}

// gangCanLose reports whether a candidate's gang can spare it beside others, or else may go whole.
func (e *evictor) gangCanLose(beside *toll, others []candidate, c candidate) bool {
	if c.gang() == nil {
		return true
	}
	_, breakable := e.membersOf(c.gang())
	return breakable || !slices.Contains(broken(beside, append(slices.Clip(others), c)), c.gang())
}

// inOwnQueue returns the candidates in the unit's queue: those that are leaving anyway, and then the least important.
func (e *evictor) inOwnQueue() []candidate {
	e.forgetIfPaused()
	if e.ownQueue != nil && e.ownQueueIn == e.search.Tries() {
		return e.ownQueue
	}
	own := []candidate{}
	isOwn := func(t state.Tier) bool {
		return t.Scheduler == workload.ThisInstance && t.Queue == e.search.Unit.Queue && e.evicting.outranks(t)
	}
	for p := range e.state.PodsIn(isOwn) {
		c, ok := e.policy.candidate(p)
		if ok && len(broken(&toll{}, []candidate{c})) > 0 {
			c.role = essential
			_, ok = e.membersOf(c.gang())
		}
		if ok {
			own = append(own, c)
		}
	}
	slices.SortFunc(own, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(rank(!a.pod.Leaving()), rank(!b.pod.Leaving())), moreImportant(b, a), workload.CompareAge(&b.pod.Pod, &a.pod.Pod))
	})
	e.ownQueue, e.ownQueueIn = own, e.search.Tries()
	return own
}

// quotaTrial judges a queue's limit.
type quotaTrial struct {
	queue  *quota.Account
	demand resources.Demand
	change resources.Amounts
}

func (t *quotaTrial) Remove(p *cluster.Pod) { t.change.Add(p.Request.Demand, -1) }
func (t *quotaTrial) Add(p *cluster.Pod)    { t.change.Add(p.Request.Demand, 1) }
func (t *quotaTrial) Fits() bool            { return t.queue.Allows(t.demand, t.change) }

// wouldGain reports whether a pod holds any of a resource that is lacking.
func (t *quotaTrial) wouldGain(p *cluster.Pod) bool {
	return slices.ContainsFunc(t.demand, func(s resources.Scalar) bool {
		return s.Amount > t.queue.Room(s.Name, t.change) && p.Request.Demand.Of(s.Name) > 0
	})
}
