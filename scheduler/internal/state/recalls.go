package state

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
)

// An owner may be due when only preemptible pods are left in its way. It does not fit then, so no queueing hint would wake it.

// reviewRecallsAfterPod takes one that is about to leave its node.
func (s *State) reviewRecallsAfterPod(p *Pod) {
	s.reviewRecalls(func(r *reservation.Reservation) bool {
		// What it frees may do in place of any blocker's.
		return s.shareCap(r.Owner.Queue, p.Queue()) || s.hasRoomOn(r, p.Placed.Node) || slices.Contains(r.Blockers, p.Placed)
	})
}

// reviewRecallsAfterUpdate takes the next object of a placed pod, which may have it end sooner.
func (s *State) reviewRecallsAfterUpdate(p *Pod, next *v1.Pod) {
	if !p.Object.DeletionTimestamp.Equal(next.DeletionTimestamp) || !ptr.Equal(p.Object.Spec.ActiveDeadlineSeconds, next.Spec.ActiveDeadlineSeconds) {
		s.reviewRecalls(func(r *reservation.Reservation) bool { return slices.Contains(r.Blockers, p.Placed) })
	}
}

// reviewRecallsAfterPlacement takes a pod that has got a node. If it has gone before an owner that is due, more pods may be in that one's way.
func (s *State) reviewRecallsAfterPlacement(p *Pod) {
	s.reviewRecalls(func(r *reservation.Reservation) bool {
		at := r.Start.RecallAt()
		return !at.IsZero() && !s.Clock.Now().Before(at) && (s.shareCap(r.Owner.Queue, p.Queue()) || s.hasRoomOn(r, p.Placed.Node))
	})
}

// reviewRecallsAfter takes a reservation that is about to give up its rooms.
func (s *State) reviewRecallsAfter(gone *reservation.Reservation) {
	s.reviewRecalls(func(r *reservation.Reservation) bool {
		return r != gone && (s.shareCap(r.Owner.Queue, gone.Owner.Queue) ||
			slices.ContainsFunc(gone.Rooms, func(room *reservation.Room) bool { return s.hasRoomOn(r, room.Slot()) }))
	})
}

func (s *State) reviewRecalls(affected func(*reservation.Reservation) bool) {
	if len(s.guests) == 0 {
		return
	}
	for r := range s.Reservations.Starving() {
		if affected(r) && s.guests[r.Owner.HostName(s.Name)] > 0 {
			s.upset(r)
		}
	}
}

func (s *State) upset(r *reservation.Reservation) {
	r.Upsets++
	s.retryOwner(r)
}

func (s *State) shareCap(queue, other string) bool {
	return s.Quota.Queue(queue).SharesCap(s.Quota.Queue(other))
}

func (s *State) hasRoomOn(r *reservation.Reservation, n *cluster.Node) bool {
	return slices.ContainsFunc(n.Nominees, func(nominee *cluster.Pod) bool { return s.Reservations.Of(nominee) == r })
}
