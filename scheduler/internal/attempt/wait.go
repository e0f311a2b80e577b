package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// wait is for a unit that neither fits nor can make room.
func (f *failure) wait(ctx context.Context) Outcome {
	s, reason := f.search, f.reason()
	var (
		whenEmpty placement.Lack
		holder    string
	)
	lacksRoom := reason == v1.PodReasonUnschedulable && f.unaided.NodesJudged
	if lacksRoom {
		whenEmpty = s.Outsized()
	}
	couldFit := lacksRoom && !whenEmpty.RuledOut()
	if couldFit {
		holder = f.keptOutBy()
	}
	message := "the room that it would fit in is reserved for " + holder
	if holder != "" {
		reason = v1alpha1.ReasonReserved
	} else {
		f.explain()
		message = f.fullMessage()
	}
	var demands map[*class.Class]resources.Demand
	if reason == v1.PodReasonUnschedulable && s.Queue().Capped() {
		demands = s.SureDemands()
	}
	obstacles := s.Obstacles
	if holder != "" {
		obstacles.Lack = placement.Lack{}
	}
	mayReserve := couldFit || f.lacksQuota()
	held, wantsToReserve := f.reserve(mayReserve)

	f.releaseOwnBut(sets.New(held))
	f.releaseDevices(ctx)
	s.Refresh()
	refused := refusal.Of(s, &obstacles, reason, message)
	refused.Demands = demands
	if whenEmpty.RuledOut() {
		refused.Outsized(whenEmpty)
	} else if mayReserve {
		f.timeDrain(refused, held)
	}
	refused.WakeAt = instant.Earliest(refused.WakeAt, f.hopeless.ChangesAt)
	if couldFit && f.mayDefragment() { // Nearly any change, or time alone, may make moves possible or worth their cost.
		refused.WakeAt = instant.Earliest(refused.WakeAt, f.history.nextMoves)
	}
	if wantsToReserve {
		refused.WantsToReserve()
	}
	return Outcome{Refusal: refused, Path: f.unaided.Path, Inconclusive: obstacles.Disturbed, History: f.history}
}

func (f *failure) lacksQuota() bool {
	return f.unaided.Blame == placement.Queue || f.unaided.Blame == placement.HeldQuota
}

// reason is Unschedulable only for a lack of nodes, since autoscalers buy nodes for that.
func (f *failure) reason() string {
	switch f.unaided.Blame {
	case placement.Queue, placement.Borrowing:
		return v1alpha1.ReasonQueueFull
	case placement.HeldQuota:
		return v1alpha1.ReasonReserved
	case placement.Namespace:
		return v1alpha1.ReasonGPUQuotaExceeded
	default:
		return v1.PodReasonUnschedulable
	}
}

// keptOutBy names the owner of a recorded reservation, if the unit would fit but for those.
func (f *failure) keptOutBy() string {
	if !f.State.Reservations.HasRecorded() {
		return ""
	}
	plan := f.search.Find(placement.Approach{IgnoreRecorded: true})
	if plan == nil {
		return ""
	}
	defer f.search.Close()
	for _, r := range f.search.Heeded() {
		if r.Kind.Recorded() {
			return r.Describe()
		}
	}
	// It fits without any of their room, so things have changed during a pause.
	f.search.Obstacles.Disturbed = true
	return ""
}

// explain works out why the nodes refuse the unit. That takes a look at each, so it is left out unless a pod will hear it.
func (f *failure) explain() {
	if f.explained || f.unaided.Blame != placement.Nodes {
		return
	}
	nominated := slices.ContainsFunc(f.search.Own, func(r *reservation.Reservation) bool { return r.Kind.Nominates() })
	if f.history.Reason != v1.PodReasonUnschedulable || nominated || f.Unit.Sets[0].Class.HasClaims {
		f.explained = true
		f.message, f.resolvable = f.search.Explain()
	}
}

// fullMessage is, for one pod, kube-scheduler's with its part on preemption.
func (f *failure) fullMessage() string {
	nodes := f.State.Cluster.Size()
	switch {
	case f.unaided.Blame != placement.Nodes:
		return f.unaided.Message
	case !f.explained:
		return f.history.Message
	case f.Unit.Gang != nil || nodes == 0 || f.State.Plugins.Profile.Preemption == nil:
		return f.message + f.offLimits()
	default:
		return f.message + " preemption: " + cmp.Or(f.preemption, f.hopeless.Message(nodes, f.resolvable)) + f.offLimits()
	}
}

// offLimits says why the unit does not evict pods that it may be expected to.
func (f *failure) offLimits() string {
	if f.preemption != "" {
		return ""
	}
	var notes []string
	s := f.search
	switch queue := s.Queue(); {
	case f.reclaimsLater:
		notes = append(notes, fmt.Sprintf("It, or pods like it, have reclaimed room %d times and lost it, so it pauses before it does so again.", f.State.ReclaimsOf(f.Unit).Count))
	case queue.WouldReclaimFromDefault(s.LeastDemand(), s.Replaced(s.LeastDemand())):
		notes = append(notes, "The pods of queue default are never reclaimed, as it has no Queue object: create one named default to allow that.")
	case f.hopeless.TooYoung:
		notes = append(notes, "Pods that it could reclaim have yet to run for their queue's minRuntime.")
	case !s.Guaranteed().Any():
	case !queue.Reclaims() || !f.Unit.MayPreempt:
		notes = append(notes, "It is within its queue's guarantee, but its reclaimPolicy or preemptionPolicy is Never.")
	case f.unaided.NodesJudged && s.Obstacles.Cause == "":
		notes = append(notes, "It is within its queue's guarantee, but taking that back would make room on no node that it may use. "+
			"A guarantee takes only the resources that it names, and only from Stencil's queues that have borrowed them and are not missing, held or unreclaimable.")
	}
	if f.State.GivesWay && f.State.Quota.OthersHoldBelow(f.Unit.OwnPriority) {
		notes = append(notes, "Other schedulers' pods are not preempted while the API server does not send their Bindings to Stencil for review.")
	}
	if notes == nil {
		return ""
	}
	return verdict.NoEviction + strings.Join(notes, " ")
}

// releaseDevices gives up devices that tie members to nodes on which they do not fit.
func (f *failure) releaseDevices(ctx context.Context) {
	if f.Async == nil {
		return
	}
	for _, p := range f.Unit.Members {
		if claims := f.search.Obstacles.Stale[p]; claims != nil {
			f.Async.ReleaseDevices(ctx, claims)
		}
	}
}
