package state

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// A controller takes a moment to replace a pod, in which any pod that waits would take
// its room. So a gang that cannot work without the member keeps the room for a gangTimeout.

// noteVacancy takes a pod that is about to leave its node.
func (s *State) noteVacancy(p *Pod) {
	g := p.Gang
	if g == nil || g.Backfills || p.Placed == nil || p.Assumed() || metav1.GetControllerOfNoCopy(p.Object) == nil {
		return
	}
	if lost := g.Restarted || g.Started && !p.Preempted(); !lost {
		return
	}
	if amounts := workload.Requests(p.Object); len(amounts) > 0 {
		if s.vacancies == nil {
			s.vacancies = map[*workload.Gang][]*reservation.Room{}
		}
		s.vacancies[g] = append(s.vacancies[g], &reservation.Room{Node: p.Placed.Node.Name, Amounts: amounts, Seat: p.Seat})
	}
}

func (s *State) holdVacancies(g *workload.Gang, now time.Time) {
	rooms, r := s.vacancies[g], s.Reservations.OfGang(g)
	delete(s.vacancies, g)
	if len(rooms) == 0 || !g.AwaitsReplacements() || r != nil && r.Kind != reservation.MinResources {
		return
	}
	// Another unit may have been promised the room while the pod was leaving.
	rooms = slices.DeleteFunc(rooms, func(room *reservation.Room) bool {
		n := s.Cluster.Node(room.Node)
		return n != nil && (n.Outside || slices.ContainsFunc(n.Nominees, func(p *cluster.Pod) bool { return s.Reservations.Of(p).Owner.Gang != g }))
	})
	switch ends := now.Add(s.Config.GangTimeout.Duration); {
	case len(rooms) == 0:
	case r == nil:
		s.Reserve(&reservation.Reservation{Kind: reservation.MinResources, Owner: reservation.OwnerOfGang(g), Rooms: rooms, Since: now, Ends: ends})
	default:
		if s.Reservations.Extend(r, rooms); r.Ends.Before(ends) {
			s.Reservations.SetEnd(r, ends)
		}
		s.noteReservation(r)
		s.reviewGuarantee(r)
	}
}
