// Package refusal says why a unit waits, and which changes could lift that.
// Nothing else wakes a unit, so each way to be refused has its queueing hint here.
package refusal

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/pending"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// The topics to which a Refusal subscribes.
const (
	// Terms is a change to a Queue, a namespace, or anything else that is rare.
	Terms pending.Topics = 1 << iota
	// Room is a node that may take what it refused.
	Room
	// Nodes is a node that has come, gone, or has another object.
	Nodes
	// Rules is a change to the counts of spread and affinity.
	Rules
	// Claims is a change to a volume or device.
	Claims
	// Quota is an account that has been relieved.
	Quota
	// Shares is a change to what may be reclaimed. It comes with nearly every
	// placement, so it is announced at the caller's pace.
	Shares
	// Victims is a change to who may be evicted by priority.
	Victims
	// Reservations is one of a recorded kind that has begun, changed or ended.
	Reservations
	// Turn is this instance's turn at a queue.
	Turn

	// Everything is all topics.
	Everything = Turn<<1 - 1
	// Logged are the topics that the cluster's log tells.
	Logged = Room | Nodes | Rules
)

// Refusal is the outcome of an attempt that placed nothing.
type Refusal struct {
	// Reason and Message are for the pods' PodScheduled condition. They hear nothing if Reason is empty.
	Reason, Message string
	// Cause tells apart what refuses a pod with claims: one of them, or else the nodes.
	Cause string
	// Passing marks a wait for a claim, which a controller is likely to end at once.
	Passing bool
	// Demands, if set, are what a pod of each class would count for on a node that is added for it.
	Demands map[*class.Class]resources.Demand

	Topics pending.Topics
	// WakeAt, if set, is a time that is itself a change. RetryAt is one at which to try again regardless.
	WakeAt, RetryAt time.Time

	unit  *workload.Unit
	state *state.State
	hints
}

// Deadline returns the soonest of limit, WakeAt and RetryAt. A hint of Contend may bring it forward.
func (r *Refusal) Deadline(limit time.Time) time.Time {
	for _, at := range []time.Time{r.WakeAt, r.RetryAt} {
		if !at.IsZero() && at.Before(limit) {
			limit = at
		}
	}
	return limit
}

// Barred is a refusal that no node can lift. Any change to the unit's own pods or group ends it.
func Barred(s *state.State, u *workload.Unit, reason, message string) *Refusal {
	return &Refusal{Reason: reason, Message: message, Topics: Terms, unit: u, state: s}
}

// AwaitsTurn is a wait for another instance to finish with the unit's queue. It is too short to be reported.
func AwaitsTurn(s *state.State, u *workload.Unit) *Refusal {
	return &Refusal{Topics: Terms | Turn, unit: u, state: s}
}

// Of returns the refusal for a search that has failed, with the topics that its obstacles call for.
func Of(s *placement.Search, o *placement.Obstacles, reason, message string) *Refusal {
	u := s.Unit
	r := Barred(s.State, u, reason, message)
	r.Cause, r.Passing = o.Cause, o.Cause != ""
	r.least, r.unpreemptible, r.guaranteed = s.LeastDemand(), s.UnpreemptiblePart(), s.Guaranteed()
	r.reliefs, r.onlyCaps = s.Queue().Reliefs()
	r.onlyCaps = r.onlyCaps && !u.Unpreemptible && s.State.Quota.Namespace(u.Namespace()) == nil
	r.credit, r.replaced = s.Credit(), s.Replaced(r.least)
	if o.NodesJudged {
		r.Topics |= Room
		r.room = newRoom(s, o)
		// Reservations that begin later must be judged by the guarantee too.
		r.room.claimant.Guaranteed = r.guaranteed
		// Room that is held for others changes the reason, and may be backfilled.
		r.room.claimant.IgnoresRecorded = reason == v1.PodReasonUnschedulable || reason == v1alpha1.ReasonReserved
	}
	if o.Rules {
		r.Topics |= Rules
	}
	if len(o.Claims) > 0 {
		r.Topics, r.refusedBy = r.Topics|Claims, o.Claims
	}
	if o.Remainder && slices.ContainsFunc(r.least, func(s resources.Scalar) bool { return s.Name.IsDevice() }) {
		r.Topics, r.wantsDevices = r.Topics|Claims, true
	}
	if o.Limits {
		r.Topics |= Quota
	}
	if u.MayPreempt && (o.NodesJudged || o.Blame == placement.Queue) {
		r.Topics |= Victims | Shares
		if !r.limitsMayAllow() {
			r.Topics |= Quota
			if s.Queue().FullAbove(r.least, r.credit) == nil { // No share helps a unit that only its own accounts refuse.
				r.Topics &^= Shares
			}
		}
	}
	if reason == v1alpha1.ReasonReserved {
		r.Topics |= Reservations
	}
	if o.NodesJudged && r.guaranteed != s.Queue().Whole() && s.Queue().HasGuarantee() {
		r.Topics |= Shares
	}
	return r
}

// Outsized narrows the refusal of a unit that has a lack even on empty nodes.
func (r *Refusal) Outsized(lack placement.Lack) {
	r.Topics = r.Topics&^(Room|Rules|Shares|Victims) | Nodes
	r.room.lack, r.room.whenEmpty, r.room.anyNode = lack, true, lack.OfLevel()
}

// AwaitsVictims narrows the refusal of a unit for which room is being freed on some nodes. It evicts nobody else meanwhile.
func (r *Refusal) AwaitsVictims(nodes []*cluster.Node) {
	r.Topics |= Room | Victims | Shares
	r.nominated = sets.New[cluster.NodeID]()
	for _, n := range nodes {
		r.nominated.Insert(n.ID)
	}
	r.room.preempts, r.room.claimant.IgnoresRecorded = false, false
}

// NothingDrains widens the refusal of a starving unit that has found no room to reserve.
// Any freed node or quota may change that, so it brings on another look, but not before a time.
func (r *Refusal) NothingDrains(nextLook time.Time) { r.nextLook = nextLook }

// WantsToReserve widens the refusal of a starving unit that other reservations have kept from having one.
func (r *Refusal) WantsToReserve() {
	r.Topics |= Reservations
	r.wantsToReserve, r.starvationsEnded = true, r.state.Reservations.StarvationsEnded()
}
