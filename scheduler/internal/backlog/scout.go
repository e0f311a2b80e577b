package backlog

import (
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Pods that differ only in their deadlines are one group, or each would cost an attempt. When a reservation keeps the
// oldest out, the one with the shortest stay leaves the group as its scout. If that cannot backfill, none can, and it comes back.

func (w *wait) keptOut() bool { return w.refusal != nil && w.refusal.Reason == v1alpha1.ReasonReserved }

// eased reports whether a pod that is new or has changed may backfill where its group could not.
func (b *Backlog) eased(e *entry, now time.Time) bool {
	w := &e.Group().Wait
	if !e.Pod.GoesAlone() {
		return b.state.Workloads.StayOf(w.explained, slices.Collect(e.Group().Pods())...).Shorter(w.stay)
	}
	return b.state.Workloads.StayOf(w.explained, e.Pod).Shorter(w.stay) && b.admitted(b.state.Workloads.StayOf(now, e.Pod), now)
}

func (b *Backlog) admitted(stay workload.Stay, now time.Time) bool {
	return b.state.Reservations.Admits(reservation.Guest{Stay: stay, Now: now})
}

// sendScout follows a unit's refusal.
func (b *Backlog) sendScout(g *group, refused *workload.Unit, now time.Time) {
	w := &g.Wait
	if !w.keptOut() {
		return
	}
	if w.stay = b.state.Workloads.StayOf(now, refused.Members...); g.Class == nil || !b.state.Reservations.HasStarving() {
		return
	}
	var scout *workload.Pod
	for p := range g.Pods() {
		if stay := b.state.Workloads.StayOf(now, p); stay.Shorter(w.stay) || stay == w.stay && scout != nil && p.Age().Older(scout.Age()) {
			scout, w.stay = p, stay
		}
	}
	if scout != nil && b.admitted(w.stay, now) {
		b.entryOf(scout).scoutOf = g
		b.route(scout, now)
	}
}

// rejoin puts a scout that has been refused back in its group, whose wait goes on.
func (b *Backlog) rejoin(e *entry) {
	b.leave(e)
	e.scoutOf = nil
	if g := b.pending.Add(&e.Entry, e.key()); g.Unschedulable() {
		b.untold = append(b.untold, e)
	} else {
		g.Wait.hasUntold = true
	}
}
