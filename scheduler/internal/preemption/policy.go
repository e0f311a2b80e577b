package preemption

import (
	"math"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// policy says whose room a unit may count on.
type policy interface {
	// candidate reports whether a pod might be taken, and how it ranks.
	candidate(*state.Pod) (candidate, bool)
	// holders returns the nodes that may have a candidate, by its remoteness, and a priority that no candidate is below. The sets are the caller's.
	holders() (_ map[int64]nodeset.Set, lowest int32)
	// mayGo reports false if no pod of a tier is a candidate.
	mayGo(state.Tier) bool
}

// evicting is the policy for preemption and reclaim. Priority counts within the unit's own
// queue and against other schedulers' pods. Between queues only the entitlement
// counts: if both did, two queues could evict each other's pods for ever.
type evicting struct {
	state *state.State
	unit  *workload.Unit
	// priority is the unit's, or that of the members that have been chosen.
	priority int32
	// gang is the unit's, or that of a member that goes alone.
	gang *workload.Gang
	// entitlement is nil if the queue may reclaim from no other.
	entitlement *quota.Entitlement
	now         time.Time
	// changesAt is the soonest that time alone may let a pod be taken that was passed over.
	changesAt time.Time
	// tooYoung is set once a minRuntime has spared a pod.
	tooYoung bool
}

func (e *evicting) candidate(p *state.Pod) (candidate, bool) {
	c := candidate{placed: p.Placed, pod: p, priority: p.Priority(), own: p.OwnPriority(), started: p.Placed.Started}
	if p.Gang != nil && p.Gang == e.gang || !p.Evictable() {
		return c, false
	}
	if g := p.Gang; g != nil && g.Group != nil && p.State.Holds() && !g.Split() {
		c.role = surplus
	}
	if e.outranks(p.Tier()) {
		return c, true
	}
	return c, e.entitlement != nil && e.mayReclaim(&c)
}

func (e *evicting) holders() (map[int64]nodeset.Set, int32) {
	lowest := int32(math.MaxInt32)
	nodes := e.state.Holders(func(t state.Tier) (remoteness int64, _ bool) {
		if !e.mayGo(t) {
			return 0, false
		}
		if lowest = min(lowest, t.Priority); !e.outranks(t) && !t.Leaving {
			remoteness = e.entitlement.Remoteness(t.Queue)
		}
		return remoteness, true
	})
	return nodes, lowest
}

func (e *evicting) mayGo(t state.Tier) bool {
	return e.outranks(t) || e.entitlement != nil && e.isOfAnotherQueue(t) && (t.Leaving || e.entitlement.MayTakeFrom(t.Queue))
}

// yields reports whether the unit may have a victim's DRA devices. As in kube-scheduler, priority wins none.
func (e *evicting) yields(placed *cluster.Pod) bool {
	p := e.state.PodOf(placed)
	return p != nil && e.isOfAnotherQueue(p.Tier()) && !e.outranks(p.Tier())
}

// outranks reports whether priority alone lets a tier be evicted.
func (e *evicting) outranks(t state.Tier) bool {
	switch {
	case t.Queue == "":
		return t.Priority < e.unit.OwnPriority && (t.Scheduler != workload.OtherScheduler || !e.state.GivesWay)
	case t.Scheduler == workload.OtherInstance:
		return t.Priority < e.unit.OwnPriority && (t.Queue == e.unit.Queue || e.unit.Critical)
	default:
		return t.Priority < e.priority && (t.Queue == e.unit.Queue || e.unit.Critical)
	}
}

func (e *evicting) isOfAnotherQueue(t state.Tier) bool {
	return t.Scheduler == workload.ThisInstance && t.Queue != "" && t.Queue != e.unit.Queue
}

func (e *evicting) mayReclaim(c *candidate) bool {
	p := c.pod
	if !e.isOfAnotherQueue(p.Tier()) || p.Critical {
		return false
	}
	if p.Leaving() {
		return e.entitlement.MayAwait(p.Queue(), p.Demand)
	}
	level := levelOf(p)
	c.reclaimed, c.grounds = true, e.entitlement.Borrowed(level, p.Demand.Of)
	c.byShare = c.priority <= e.priority && e.entitlement.BySharing(level, nil) && e.entitlement.BySharing(level, p.Demand.Times(1))
	job := p.Demand.Of
	if g := c.gang(); g != nil && !g.CanSpareMember(&p.Pod) {
		job = g.Holds
	}
	c.lastResort = p.Unpreemptible || !c.byShare && (c.grounds == 0 || e.entitlement.Straddles(level, job, c.grounds))
	if c.grounds == 0 && !c.byShare && !e.goesWithGang(c) {
		return false
	}
	c.remoteness = e.entitlement.Remoteness(p.Queue())
	if since := p.RunsSince(); !since.IsZero() && p.Object.Spec.RestartPolicy != v1.RestartPolicyAlways {
		c.lost = int64(max(0, e.now.Sub(since).Minutes()) * float64(placement.GPUsOf(p.Demand)) / resources.WholeCard)
	}
	if least := e.state.Quota.Queue(p.Queue()).MinRuntime; least > 0 && e.now.Sub(p.RunsSince()) < least {
		e.noteChangeAt(p.RunsSince().Add(least))
		e.tooYoung = true
		return false
	}
	return true
}

// goesWithGang reports whether a member's gang may have to go whole for others of its members. It could otherwise hide behind this one.
func (e *evicting) goesWithGang(c *candidate) bool {
	g := c.gang()
	return g != nil && e.entitlement.Borrowed(quota.Level{Queue: c.pod.Queue(), Rank: quota.RankOf(g.Lowest, g.Unpreemptible())}, g.Holds) != 0
}

func (e *evicting) noteChangeAt(t time.Time) {
	if e.now.Before(t) {
		e.changesAt = instant.Earliest(e.changesAt, t)
	}
}

func levelOf(p *state.Pod) quota.Level {
	return quota.Level{Queue: p.Queue(), Rank: quota.RankOf(p.Priority(), p.Unpreemptible)}
}
