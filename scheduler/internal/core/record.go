package core

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// record is what the core knows of a pod.
type record struct {
	object *v1.Pod
	// placed is set if the pod holds room, whether bound or about to be.
	placed *cluster.Pod
	// nominee is set if room is promised to the pod.
	nominee *cluster.Pod
	// pending is set for a pod of ours until it is seen bound. It has a class unless placed is set.
	pending *queue.Pod

	// These are set only for pods that name this scheduler.
	queue *share.Queue
	gang  *gangState
	stray *missingOwner
	// abroad is the queue of a pod that names another Stencil instance.
	abroad *share.Queue

	// The books show the pod as these. Only account changes them.
	charge   share.Charge
	standing standing
	counted  Waiting

	// reserving marks a nominee that holds room against starvation. It is not
	// shown in the pod's status, or autoscalers would stop adding nodes for it.
	reserving bool
	// confirmed marks a member above its gang's minimum that may go ahead alone.
	confirmed bool
	// lifted marks a pod that a transaction has taken off its node.
	lifted bool
	// observed marks a pod that the mix of requests has counted.
	observed bool
}

// Waiting is how a pod is counted while it has no place.
type Waiting struct {
	// Reason is "Queued" before the pod's first turn.
	Reason string
	// Queue is empty if the pod's does not exist.
	Queue string
}

func (r *record) waits() bool   { return r.pending != nil && r.placed == nil }
func (r *record) binding() bool { return r.pending != nil && r.placed != nil }

func (r *record) leaving() bool {
	return r.object.DeletionTimestamp != nil || r.placed != nil && r.placed.Preempted
}

// nominated returns the node for the pod's status.
func (r *record) nominated() string {
	if r.nominee == nil || r.reserving {
		return ""
	}
	return r.nominee.Node.Name
}

// priority is the gang's for a member.
func (r *record) priority(own int32) int32 {
	if r.gang != nil {
		return r.gang.priority
	}
	return own
}

// account brings the books of the pod's queue and gang, and the count of waiting
// pods, in line with the record. It follows every change to one.
func (c *Core) account(r *record) {
	charge := r.chargeNow()
	c.ledger.Replace(r.charge, charge)
	r.charge = charge

	if g, standing := r.gang, r.standingNow(); g != nil && standing != r.standing {
		g.count[r.standing]--
		g.count[standing]++
		r.standing = standing
		g.noteStart()
		c.gangs.touch(g)
	}

	if c.CountWaiting == nil {
		return
	}
	if counted := r.countedNow(); counted != r.counted {
		if r.counted.Reason != "" {
			c.CountWaiting(r.counted, -1)
		}
		if r.counted = counted; counted.Reason != "" {
			c.CountWaiting(counted, 1)
		}
	}
}

func (r *record) chargeNow() share.Charge {
	switch {
	case r.abroad != nil && r.placed != nil:
		return share.Charge{Queue: r.abroad, Request: r.placed.Request, State: share.Abroad}
	case r.queue == nil || r.lifted:
		return share.Charge{}
	case r.placed != nil:
		charge := share.Charge{Queue: r.queue, Request: r.placed.Request, Priority: r.priority(r.placed.Priority), State: share.Held}
		if r.leaving() {
			charge.State = share.Leaving
		}
		return charge
	case r.nominated() != "" && !r.nominee.IsAside():
		return share.Charge{Queue: r.queue, Request: r.nominee.Request, State: share.Promised}
	default:
		return share.Charge{}
	}
}

func (r *record) standingNow() standing {
	switch {
	case r.object.Status.Phase == v1.PodSucceeded && r.object.DeletionTimestamp == nil:
		return succeeded // An evicted pod may exit with 0 too.
	case r.object.Status.Phase == v1.PodFailed:
		return failed
	case r.lifted || r.leaving():
		return out
	case r.binding():
		return binding
	case r.placed != nil:
		return bound
	case r.pending != nil:
		return waiting
	default:
		return gated
	}
}

func (r *record) countedNow() (w Waiting) {
	if r.pending == nil || r.placed != nil && r.pending.Told != v1alpha1.ReasonClaimsPending {
		return w
	}
	if w.Reason = r.pending.Told; w.Reason == "" {
		w.Reason = "Queued"
	}
	if r.queue != nil && r.queue.Exists() {
		w.Queue = r.queue.Name
	}
	return w
}
