package scheduler

import (
	"maps"
	"slices"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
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

// checkRoom notes the units that have lost their room, as when a reservation runs out.
func (p *playback) checkRoom() {
	for _, w := range p.units {
		w.firm = w.firm && (!w.started.IsZero() || p.roomOf(w.pod) != nil)
	}
}

// checkRivals notes the units whose room could go to work that waits already. Whether it would depends on
// the order in which pods end, of which a run tries only one, and on how long that work has waited, which no object tells.
func (p *playback) checkRivals() {
	if !slices.ContainsFunc(p.units, func(w *watch) bool { return w.firm }) {
		return
	}
	rivals, couldFit := p.waitingUnits(), map[*workload.Pod]bool{}
	for _, w := range p.units {
		w.firm = w.firm && !slices.ContainsFunc(rivals, func(rival *workload.Pod) bool {
			if own := p.roomOf(w.pod); !p.mayGoFirst(rival, w.pod, own) || !selectsAny(rival, own.Rooms) {
				return false
			}
			if _, known := couldFit[rival]; !known {
				couldFit[rival] = p.roomOf(rival) != nil || len(p.sim.InTheWay(rival.Object)) > 0
			}
			return couldFit[rival]
		})
	}
}

// waitingUnits returns the oldest pod of each gang that waits, and of the lone pods that are alike and hold no room.
func (p *playback) waitingUnits() []*workload.Pod {
	type kind struct {
		gang  *workload.Gang
		class *class.Class
		queue string
		room  *reservation.Reservation
	}
	oldest := map[kind]*workload.Pod{}
	for pod := range p.sim.state.Pods() {
		if pod.State != workload.Waiting {
			continue
		}
		k := kind{gang: pod.Gang}
		if !lacksMembers(pod.Gang) {
			k = kind{class: pod.Class, queue: pod.Queue(), room: p.roomOf(&pod.Pod)}
		}
		if other := oldest[k]; other == nil || pod.Age().Older(other.Age()) {
			oldest[k] = &pod.Pod
		}
	}
	return slices.SortedFunc(maps.Values(oldest), workload.CompareAge)
}

// mayGoFirst reports whether a rival may take the room that is held for a pod, now or once its queue's turn comes.
func (p *playback) mayGoFirst(rival, pod *workload.Pod, own *reservation.Reservation) bool {
	other := p.roomOf(rival)
	switch {
	case other == own, own.Kind != reservation.Starvation, rival.Priority() < own.Owner.Priority:
		return false
	case rival.Priority() > own.Owner.Priority, rival.Queue() != own.Owner.Queue:
		return true
	case other != nil:
		return !other.Since.After(own.Since)
	default:
		return rival.Age().Older(pod.Age())
	}
}

func selectsAny(pod *workload.Pod, rooms []*reservation.Room) bool {
	selector := nodeaffinity.GetRequiredNodeAffinity(pod.Object)
	return slices.ContainsFunc(rooms, func(room *reservation.Room) bool {
		if !room.Slot().Exists() {
			return false
		}
		matches, _ := selector.Match(room.Slot().Object) // A term that cannot be read matches no node.
		return matches
	})
}
