package state

import (
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
)

// SetBlockers names the pods that a Starvation reservation waits for, and plans its start by their ends.
func (s *State) SetBlockers(r *reservation.Reservation, blockers []*cluster.Pod) {
	r.Blockers = blockers
	patience := s.Patience(r.Owner.Queue, r.Charge, r.Since, r)
	// Only a new low is progress, or pods that come and go could keep a reservation for ever.
	if len(blockers) < r.FewestBlockers {
		r.Progress = patience.Now
	}
	if r.FewestBlockers == 0 || len(blockers) < r.FewestBlockers {
		r.FewestBlockers = max(1, len(blockers))
	}
	if start := s.startAfter(r, blockers, patience); start != r.Start {
		r.Start = start
		s.noteReservation(r)
	}
	var due time.Time
	switch {
	case !r.Start.Open:
		due = r.Start.At
	case slices.ContainsFunc(blockers, func(p *cluster.Pod) bool { return s.outwaits(patience, s.PodOf(p)) }):
		due = r.Progress.Add(maxOutwait)
	}
	s.setEnd(r, due)
}

func (s *State) startAfter(r *reservation.Reservation, blockers []*cluster.Pod, patience Patience) (start reservation.Start) {
	firm := true
	for _, placed := range blockers {
		p := s.PodOf(placed)
		if p == nil {
			continue
		}
		end := s.endOf(p, patience.Now)
		// Nothing is planned by an end beyond the horizon, or one false estimate would let in work that stays for days.
		if end.Expected.After(patience.Horizon) {
			end.Expected, start.Open = instant.Earliest(end.Expected, r.Progress.Add(s.Config.ReservationTimeout.Duration)), true
		}
		start.At, start.Open = instant.Latest(start.At, end.Expected), start.Open || end.Expected.IsZero()
		start.Latest, firm = instant.Latest(start.Latest, end.Latest), firm && !end.Latest.IsZero()
	}
	if !firm {
		start.Latest = time.Time{}
	}
	return start
}

// Overlay has the starving units look again whose nodes a reservation has just taken, and which it goes before.
func (s *State) Overlay(r *reservation.Reservation) {
	for _, room := range r.Rooms {
		for _, nominee := range room.Slot().Nominees {
			if other := s.Reservations.Of(nominee); other.Kind == reservation.Starvation && !r.QuotaOnly && !other.Overlaid && s.Reservations.GoesBefore(r, other) {
				other.Overlaid = true
				s.retryOwner(other)
			}
		}
	}
}

// dropBlocker takes a pod that leaves its node. It may have held quota for a reservation on any other.
func (s *State) dropBlocker(p *cluster.Pod) {
	for r := range s.Reservations.Starving() {
		if i := slices.Index(r.Blockers, p); i >= 0 {
			s.SetBlockers(r, slices.Delete(r.Blockers, i, i+1))
		}
	}
}
