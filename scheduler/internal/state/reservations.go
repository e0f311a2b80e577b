package state

import (
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Reserve starts a reservation, in place of any that its owner or its pods have.
func (s *State) Reserve(r *reservation.Reservation) {
	if r.Owner.Pod == nil {
		s.Release(s.Reservations.OfGang(r.Owner.Gang))
	}
	for _, room := range r.Rooms {
		s.ReleaseRoomOf(room.Pod)
	}
	if r.Progress.IsZero() {
		r.Progress = s.Clock.Now()
	}
	if r.Ends.IsZero() && !r.Kind.Foreign() {
		r.Ends = r.Progress.Add(s.Config.ReservationTimeout.Duration)
	}
	s.Reservations.Add(r)
	s.noteReservation(r)
	r.Guaranteed = s.guarantees(r)
}

// guarantees counts the other starving units too, which are not charged to their queues.
func (s *State) guarantees(r *reservation.Reservation) quota.Cover {
	queue := s.Quota.Queue(r.Owner.Queue)
	switch {
	case r.Kind.Foreign() || queue == nil || !queue.HasGuarantee():
		return quota.Cover{}
	case r.Reclaimed:
		return queue.Whole()
	}
	var change quota.Change
	change.Add(s.Charged(r), -1)
	for other := range s.Reservations.Starving() {
		if r.Kind == reservation.Starvation && other != r && other.Guaranteed.Any() {
			change.AddIn(queue, s.Quota.Queue(other.Owner.Queue), other.Charge, 1)
		}
	}
	return queue.Secures(r.Charge, change)
}

// reviewGuarantees follows changes to the queues. Their use matters only to MinResources: the other kinds are brief, or have attempts that review them.
func (s *State) reviewGuarantees() {
	redefined := len(s.changes.Queues) > 0
	if !redefined && (!s.Quota.Changes().Crossed || !s.Reservations.HasRecorded()) {
		return
	}
	for _, r := range s.Reservations.All() {
		if redefined || r.Kind == reservation.MinResources {
			s.reviewGuarantee(r)
		}
	}
}

// reviewGuarantee holds a reservation anew if it now keeps out others than before.
func (s *State) reviewGuarantee(r *reservation.Reservation) {
	if r.Active() && r.Guaranteed != s.guarantees(r) {
		s.renew(r, r.Owner)
	}
}

// SetReclaimed notes whether a guarantee is taking a reservation's room back, so that no other takes it first. It also reviews whether one secures it.
func (s *State) SetReclaimed(r *reservation.Reservation, reclaimed bool) {
	if r.Reclaimed != reclaimed {
		r.Reclaimed = reclaimed
		s.renew(r, r.Owner)
	}
	s.reviewGuarantee(r)
}

// Release ends a reservation, if there is one. The time that it has waited for its blockers counts against them.
func (s *State) Release(r *reservation.Reservation) {
	if r == nil || !r.Active() {
		return
	}
	for _, blocker := range r.Blockers {
		if p := s.PodOf(blocker); p != nil {
			p.awaited += s.Clock.Since(r.Progress)
		}
	}
	s.reviewRecallsAfter(r)
	s.Reservations.Remove(r)
	s.noteReservation(r)
}

// ReleaseRoomOf ends the reservation that has room for a pod, if there is one.
func (s *State) ReleaseRoomOf(p *workload.Pod) {
	r, _ := s.Reservations.OfPod(p)
	s.Release(r)
}

// Move gives an active reservation other rooms, and keeps its age.
func (s *State) Move(r *reservation.Reservation, rooms []*reservation.Room) {
	s.reviewRecallsAfter(r)
	s.Reservations.Remove(r)
	r.MoveTo(rooms)
	s.Reserve(r)
}

// renew holds the same rooms again, after a change to the owner or its pods.
func (s *State) renew(r *reservation.Reservation, owner reservation.Owner) {
	s.Reservations.Remove(r)
	r.Owner = owner
	s.Reserve(r)
}

// noteReservation follows every change to one.
func (s *State) noteReservation(r *reservation.Reservation) {
	s.chargeReservation(r)
	if r.Kind.Recorded() {
		s.changes.Reservations = append(s.changes.Reservations, r)
	}
}

// setEnd has a reservation run out a timeout after its last progress, or after the time at which more is due.
func (s *State) setEnd(r *reservation.Reservation, due time.Time) {
	if due.Before(r.Progress) {
		due = r.Progress
	}
	if ends := due.Add(s.Config.ReservationTimeout.Duration); !ends.Equal(r.Ends) {
		s.Reservations.SetEnd(r, ends)
		s.noteReservation(r)
	}
}

// shrinkMinResources lets a member that has just been placed take its part of the room that was held for it.
func (s *State) shrinkMinResources(p *Pod) {
	r := s.Reservations.OfGang(p.Gang)
	if r == nil || r.Kind != reservation.MinResources {
		return
	}
	if !s.Reservations.TakeSeat(r, p.Seat, p.Placed.Node.Name) {
		s.Reservations.Shrink(r, s.demandOf(p).Times(1), p.Placed.Node.Name)
	}
	s.noteShrunk(r)
	// Otherwise a trickle of tiny pods could keep the room idle for good.
	if now := s.Clock.Now(); r.Active() && !p.Gang.Lost() && now.Sub(r.Since) <= s.Config.ReservationTimeout.Duration {
		r.Progress = now
		s.setEnd(r, time.Time{})
	}
}

func (s *State) noteShrunk(r *reservation.Reservation) {
	if len(r.Rooms) == 0 {
		s.Release(r)
	} else {
		s.noteReservation(r)
	}
}

// followReservation keeps a pod's room in line with its latest object.
func (s *State) followReservation(p *Pod) {
	r, room := s.Reservations.OfPod(&p.Pod)
	switch {
	case r == nil:
	case p.State != workload.Waiting && !r.Kind.Foreign():
		s.Release(r)
	case !s.Reservations.Follow(room):
		s.renew(r, r.Owner)
	}
}

// followOwner keeps a pod's room in line with its gang, queue and priority.
func (s *State) followOwner(p *workload.Pod) {
	r, _ := s.Reservations.OfPod(p)
	switch {
	case r == nil:
	case r.Kind == reservation.Starvation && (r.Owner.Gang != p.Gang || p.GoesAlone() != (r.Owner.Pod != nil)):
		s.Release(r) // The pod is now part of another unit.
	case !r.Kind.Foreign() && !s.mayHoldIn(p.Object.Namespace, p.Queue()):
		s.Release(r)
	case r.Owner.Pod != nil && r.Owner != reservation.OwnerOfPod(p):
		s.renew(r, reservation.OwnerOfPod(p))
	}
}

func (s *State) mayHoldIn(namespace, queue string) bool {
	return s.Quota.Queue(queue).Exists() && s.Workloads.MayUse(namespace, queue)
}

// followGang ends or trims the reservation of a gang that no longer needs all of it.
func (s *State) followGang(g *workload.Gang, now time.Time) {
	r := s.Reservations.OfGang(g)
	if r == nil {
		return
	}
	// A group that is made again can name any queue, and must not take the room there with it.
	strayed := !g.RunsIn(g.Queue) || !s.mayHoldIn(g.Key.Namespace, g.Queue)
	if g.Group == nil || strayed || !needs(g, r) {
		s.Release(r)
		return
	}
	if owner := reservation.OwnerOfGang(g); owner != r.Owner {
		s.renew(r, owner)
	}
	if ends := now.Add(s.Config.GangTimeout.Duration); g.Holding()+g.Count(workload.Waiting) == 0 && ends.Before(r.Ends) {
		s.Reservations.SetEnd(r, ends)
		s.noteReservation(r)
	}
	if r.Kind != reservation.MinResources || g.Lost() || g.Restarted {
		return
	}
	if excess := r.Demand().Times(1).Beyond(g.Lacking()); len(excess) > 0 {
		s.Reservations.Shrink(r, excess, "")
		s.noteShrunk(r)
	}
}

func needs(g *workload.Gang, r *reservation.Reservation) bool {
	hasPods := g.Holding()+g.Count(workload.Waiting) > 0
	if r.Kind == reservation.Starvation {
		return hasPods && g.Need() > 0
	}
	// Without a member on a node, nothing else ties the room to the queue that has been charged for it.
	return g.Holding() > 0 || g.Resumes() && g.Queue == r.Owner.Queue || hasPods && !g.Resumes()
}

func (s *State) endReservations(now time.Time) {
	for _, r := range s.Reservations.Ended(now) {
		victims := s.victimsAwaitedBy(r)
		for _, p := range victims {
			// The time runs from the end of a victim's grace period.
			if deleted := p.Object.DeletionTimestamp; deleted != nil && deleted.Add(s.Config.ReservationTimeout.Duration).After(r.Ends) {
				s.setEnd(r, deleted.Time)
			}
		}
		if now.Before(r.Ends) {
			continue
		}
		for _, p := range victims {
			p.stuck = true
		}
		s.Release(r)
		s.retryOwner(r)
	}
}

func (s *State) retryOwner(r *reservation.Reservation) {
	if r.Owner.Pod != nil {
		s.retry(r.Owner.Pod)
	} else {
		s.retryGang(r.Owner.Gang)
	}
}

func (s *State) victimsAwaitedBy(r *reservation.Reservation) (victims []*Pod) {
	if r.Kind != reservation.Nomination {
		return nil
	}
	for _, n := range s.NodesToFree(r) {
		for _, placed := range n.Pods {
			if p := s.PodOf(placed); p.Preempted() {
				victims = append(victims, p)
			}
		}
	}
	return victims
}

// NodesToFree returns those of a reservation's rooms, and of its victims elsewhere.
func (s *State) NodesToFree(r *reservation.Reservation) (nodes []*cluster.Node) {
	for _, room := range r.Rooms {
		nodes = append(nodes, room.Slot())
	}
	for _, name := range r.VictimNodes {
		if n := s.Cluster.Node(name); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
