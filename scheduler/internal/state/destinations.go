package state

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Defragments reports whether a queue lets its work be moved.
func (s *State) Defragments(queue string) bool { return s.defragmenting.Has(queue) }

// AnyDefragments reports whether any does.
func (s *State) AnyDefragments() bool { return len(s.defragmenting) > 0 }

func (s *State) followDefragment(name string) {
	if queue := s.Quota.Queue(name); queue.Exists() && queue.Defragment {
		s.defragmenting.Insert(name)
		s.changes.Victims = true
	} else {
		s.defragmenting.Delete(name)
	}
}

// BookDestination holds room, and quota, for the replacement of a pod that is about to be evicted.
func (s *State) BookDestination(p *Pod, like *v1.Pod, node string) {
	now, owner := s.Clock.Now(), reservation.OwnerOfPod(&p.Pod)
	owner.Gang = nil
	p.destination = &reservation.Reservation{
		Kind: reservation.Destination, Owner: owner, Since: now, VictimNodes: []string{p.Placed.Node.Name},
		Ends:  now.Add(min(workload.GraceOf(p.Object), s.Config.ReservationTimeout.Duration) + s.Config.GangTimeout.Duration),
		Rooms: []*reservation.Room{{Node: node, Like: like, Amounts: workload.Requests(like)}},
	}
	s.Reserve(p.destination)
	s.destinations = append(s.destinations, p.destination)
	s.moving = append(s.moving, p)
}

// NodesOfMovesUnder returns those that pods under a queue's cap have yet to leave. Until they have, each counts twice, with its replacement.
func (s *State) NodesOfMovesUnder(queue string) (nodes []*cluster.Node) {
	for _, p := range s.moving {
		if s.shareCap(queue, p.Queue()) {
			nodes = append(nodes, p.Placed.Node)
		}
	}
	return nodes
}

func (s *State) endMove(p *Pod) {
	if p.destination != nil {
		s.moving = slices.DeleteFunc(s.moving, func(other *Pod) bool { return other == p })
	}
}

// MovesTo returns the node that is booked for a pod's replacement, or is empty.
func (p *Pod) MovesTo() string {
	if p.destination == nil {
		return ""
	}
	return p.destination.Rooms[0].Node
}

// takeDestination gives a waiting pod the room that is booked for one like it, if there is any.
func (s *State) takeDestination(p *workload.Pod) {
	s.destinations = slices.DeleteFunc(s.destinations, func(r *reservation.Reservation) bool { return !r.Active() })
	if held, _ := s.Reservations.OfPod(p); held != nil || !p.Ready() {
		return
	}
	for _, r := range s.destinations {
		room := r.Rooms[0]
		if workload.Siblings(room.Like, p.Object) && slices.Equal(claimsOf(room.Like), claimsOf(p.Object)) &&
			r.Owner.Queue == p.Queue() && maps.Equal(room.Amounts, workload.Requests(p.Object)) {
			s.Release(r)
			s.Nominate(reservation.Nomination, p, room.Node)
			nomination, _ := s.Reservations.OfPod(p)
			nomination.VictimNodes = r.VictimNodes
			s.retry(p)
			return
		}
	}
}

// claimsOf tells a StatefulSet's pods apart, whose volumes may not reach each other's nodes.
func claimsOf(pod *v1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// DestinationsBeside counts those that are booked for the pods of a pod's controller.
func (s *State) DestinationsBeside(pod *v1.Pod) (count int) {
	for _, r := range s.destinations {
		if r.Active() && workload.Siblings(r.Rooms[0].Like, pod) {
			count++
		}
	}
	return count
}

// stay is for a pod that is not moved after all.
func (s *State) stay(p *Pod) {
	s.Release(p.destination)
	s.endMove(p)
	p.destination = nil
}
