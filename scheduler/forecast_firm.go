package scheduler

import (
	"slices"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// roomOf returns a reservation or nomination of nodes for a pod's unit, or nil.
func (p *playback) roomOf(pod *workload.Pod) *reservation.Reservation {
	book := p.sim.state.Reservations
	r, _ := book.OfPod(pod)
	if r == nil && lacksMembers(pod.Gang) {
		r = book.OfGang(pod.Gang)
	}
	if r == nil || r.QuotaOnly {
		return nil
	}
	return r
}

// checkFirm notes the units that have lost their room, as when a reservation runs out, or could lose it to work that waits
// already. Whether they would depends on the order in which pods end, and a run tries only one.
func (p *playback) checkFirm() {
	for _, w := range p.units {
		if !w.firm || !w.started.IsZero() {
			continue
		}
		own := p.roomOf(w.pod)
		w.firm = own != nil
		for other := range p.sim.state.Reservations.Starving() {
			w.firm = w.firm && !mayGoFirst(other, own)
		}
	}
}

// mayGoFirst reports whether the owner of one reservation may take the room of another, now or once its queue's turn comes.
func mayGoFirst(other, own *reservation.Reservation) bool {
	switch {
	case other == own, own.Kind != reservation.Starvation, other.Owner.Priority < own.Owner.Priority:
		return false
	case other.Owner.Priority == own.Owner.Priority && other.Owner.Queue == own.Owner.Queue && other.Since.After(own.Since):
		return false
	}
	i := slices.IndexFunc(other.Rooms, func(room *reservation.Room) bool { return room.Pod != nil })
	if i < 0 {
		return true
	}
	selector := nodeaffinity.GetRequiredNodeAffinity(other.Rooms[i].Pod.Object)
	return slices.ContainsFunc(own.Rooms, func(room *reservation.Room) bool {
		if !room.Slot().Exists() {
			return false
		}
		matches, _ := selector.Match(room.Slot().Object) // A term that cannot be read matches no node.
		return matches
	})
}
