package preemption

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// policy says whose room a unit may count on.
type policy interface {
	// candidate reports whether a pod might be taken, and how it ranks.
	candidate(*state.Pod) (candidate, bool)
	// allows reports whether the queues may lose that much.
	allows(losses map[quota.Level]resources.Amounts) bool
	// reclaims reports whether taking a candidate is a loss of its queue that allows has to judge.
	reclaims(candidate) bool
}

// evicting is the policy for preemption and reclaim. Priority counts within the
// unit's own queue and against other schedulers' pods. Between queues only shares
// count: if both did, two queues could evict each other's pods for ever.
type evicting struct {
	unit *workload.Unit
	// gang is the unit's, or that of a member that goes alone.
	gang *workload.Gang
	// entitlement is nil if the queue may reclaim from no other.
	entitlement *quota.Entitlement
}

func (e *evicting) candidate(p *state.Pod) (candidate, bool) {
	c := candidate{placed: p.Placed, pod: p, priority: p.Priority(), started: p.Placed.Started}
	if p.Gang != nil && p.Gang == e.gang || !e.outranks(p) && !e.mayReclaim(p) || !p.Evictable() {
		return c, false
	}
	if g := p.Gang; g != nil && g.Group != nil && p.State.Holds() {
		c.role = surplus
	}
	return c, true
}

// outranks reports whether priority alone lets a pod be evicted.
func (e *evicting) outranks(p *state.Pod) bool {
	return p.Priority() < e.unit.Priority &&
		(p.Scheduler != workload.ThisInstance || p.Queue() == e.unit.Queue || e.unit.Priority >= scheduling.SystemCriticalPriority)
}

func (e *evicting) mayReclaim(p *state.Pod) bool {
	if e.entitlement == nil || p.Scheduler != workload.ThisInstance || p.Queue() == e.unit.Queue || p.Priority() >= scheduling.SystemCriticalPriority {
		return false
	}
	if p.Leaving() {
		return true
	}
	return e.entitlement.Covers(levelOf(p), p.Demand.Times(1))
}

func levelOf(p *state.Pod) quota.Level { return quota.Level{Queue: p.Queue(), Priority: p.Priority()} }

func (e *evicting) reclaims(c candidate) bool { return !e.outranks(c.pod) && !c.pod.Leaving() }

func (e *evicting) allows(losses map[quota.Level]resources.Amounts) bool {
	for level, loss := range losses {
		if !e.entitlement.Covers(level, loss) {
			return false
		}
	}
	return true
}

// draining is the policy for finding the room that a starving unit should wait
// for. Nobody is evicted: its victims are the pods that have yet to end.
type draining struct {
	state *state.State
	gang  *workload.Gang
}

func (d draining) candidate(p *state.Pod) (candidate, bool) {
	// The oldest are taken first, as the likeliest to end soon.
	return candidate{placed: p.Placed, pod: p, started: -p.Placed.Started}, (p.Gang == nil || p.Gang != d.gang) && d.state.Drains(p)
}

func (d draining) ends(uid types.UID) bool {
	p := d.state.Pod(uid)
	if p == nil || p.Placed == nil {
		return false
	}
	_, ends := d.candidate(p)
	return ends
}

func (draining) reclaims(candidate) bool                       { return false }
func (draining) allows(map[quota.Level]resources.Amounts) bool { return true }
