package core

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// evictions says whom a pod or gang may evict. Priority counts within its own
// queue and against other schedulers' pods. Between queues only shares count:
// if both did, two queues could evict each other's pods for ever.
type evictions struct {
	core     *Core
	queue    *share.Queue
	gang     *gangState
	priority int32
	// claim is nil if the queue may take nothing back from any other.
	claim *share.Claim
	// plain is set if there is no gang and no second queue, so priority is all there is to know.
	plain bool

	breakable map[*gangState]bool
	seen      map[*gangState]int // scratch
}

var _ preempt.Policy = (*evictions)(nil)

// evictionsFor returns nil if there is surely nobody to evict.
func (c *Core) evictionsFor(r *record, priority int32, demand cluster.Demand) *evictions {
	e := &evictions{
		core: c, queue: r.queue, gang: r.gang, priority: priority,
		claim: c.ledger.Claim(r.queue, demand),
		plain: !c.ledger.Contested() && len(c.gangs.byKey) == 0,
	}
	if e.claim == nil && c.cluster.LowestPriority() >= priority && !r.queue.HoldsBelow(priority) {
		return nil
	}
	e.breakable, e.seen = map[*gangState]bool{}, map[*gangState]int{}
	return e
}

// outranks reports whether priority alone lets a pod be evicted.
func (e *evictions) outranks(victim *record) bool {
	return victim.priority(victim.placed.Priority) < e.priority &&
		(victim.queue == nil || victim.queue == e.queue || e.priority >= scheduling.SystemCriticalPriority)
}

func (e *evictions) AppendCandidates(candidates []preempt.Candidate, n *cluster.Node) []preempt.Candidate {
	clear(e.seen)
	for _, p := range n.Pods {
		if e.plain {
			if p.Priority < e.priority {
				candidates = append(candidates, preempt.Candidate{Pod: p, Priority: p.Priority})
			}
			continue
		}
		victim := e.core.recordOf(p)
		candidate := preempt.Candidate{Pod: p, Priority: victim.priority(p.Priority)}
		if victim.gang != nil && victim.gang == e.gang || !e.outranks(victim) && !e.Allows([]preempt.Candidate{candidate}) {
			continue
		}
		if g := victim.gang; g != nil && g.group != nil && victim.standing.holds() {
			candidate.Role = preempt.Surplus
			if e.seen[g]++; e.seen[g] > g.surplus() {
				if candidate.Role = preempt.Essential; !e.mayBreak(g) {
					continue
				}
			}
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

func (e *evictions) mayBreak(g *gangState) bool {
	may, ok := e.breakable[g]
	if !ok {
		may = e.Allows(wholeGang(nil, g))
		e.breakable[g] = may
	}
	return may
}

func (e *evictions) Broken(victims []preempt.Candidate) (members []preempt.Candidate) {
	clear(e.seen)
	for _, v := range victims {
		if v.Role == preempt.Lone {
			continue
		}
		g := e.core.recordOf(v.Pod).gang
		if e.seen[g]++; e.seen[g] == max(g.surplus(), 0)+1 {
			members = wholeGang(members, g)
		}
	}
	return members
}

func wholeGang(members []preempt.Candidate, g *gangState) []preempt.Candidate {
	for r := range g.members {
		if r.standing.holds() {
			members = append(members, preempt.Candidate{Pod: r.placed, Priority: g.priority, Role: preempt.Essential})
		}
	}
	return members
}

func (e *evictions) Allows(victims []preempt.Candidate) bool {
	if e.plain {
		return true
	}
	var losses map[*share.Queue]cluster.Amounts
	for _, v := range victims {
		victim := e.core.recordOf(v.Pod)
		switch {
		case e.outranks(victim):
		case e.claim == nil || victim.queue == nil || victim.queue == e.queue || v.Priority >= scheduling.SystemCriticalPriority:
			return false
		case !victim.leaving():
			if losses == nil {
				losses = map[*share.Queue]cluster.Amounts{}
			}
			if losses[victim.queue] == nil {
				losses[victim.queue] = cluster.Amounts{}
			}
			losses[victim.queue].Add(v.Pod.Request.Demand, -1)
		}
	}
	for from, loss := range losses {
		if !e.claim.Covers(from, loss) {
			return false
		}
	}
	return true
}

// holdAgainst returns the priority up to which the victims' room is kept. Priority
// does not count between queues, so another queue's pod must not take it by that.
func (e *evictions) holdAgainst() int32 {
	if e.core.ledger.Contested() || e.queue.Name != v1alpha1.DefaultQueue {
		return max(e.priority, scheduling.HighestUserDefinablePriority)
	}
	return e.priority
}

// draining is the policy for finding the nodes that a starving gang should wait
// for. Nobody is evicted: the "victims" are the pods that have yet to end.
type draining struct {
	core *Core
	gang *gangState
}

var _ preempt.Policy = draining{}

func (d draining) AppendCandidates(candidates []preempt.Candidate, n *cluster.Node) []preempt.Candidate {
	for _, p := range n.Pods {
		owner := metav1.GetControllerOfNoCopy(p.Object)
		if owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node") || d.core.recordOf(p).gang == d.gang {
			continue
		}
		// A node is better waited for if its pods end by themselves.
		candidates = append(candidates, preempt.Candidate{Pod: p, Protected: p.Object.Spec.RestartPolicy == v1.RestartPolicyAlways})
	}
	return candidates
}

func (draining) Broken([]preempt.Candidate) []preempt.Candidate { return nil }
func (draining) Allows([]preempt.Candidate) bool                { return true }
