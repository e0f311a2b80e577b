package state

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// deadlineHorizon is the furthest end that a reservation waits for, unless its owner has waited longer than that.
const deadlineHorizon = 24 * time.Hour

// Patience says which pods a starving unit awaits past the timeout of a reservation: those that are expected to end by its Horizon, and
// those of a queue that its own trails. Otherwise small jobs that run for hours would keep a queue of large ones from its share.
type Patience struct {
	Now, Horizon time.Time

	queue       *quota.Account
	own         *reservation.Reservation
	blind, soon time.Duration
	// idle is the room that the unit would hold, beside those that have starved for longer.
	idle quota.Change
}

// Patience returns that of a unit with a demand, which began to wait at a time. Its reservation may be nil.
func (s *State) Patience(queue string, demand resources.Demand, since time.Time, own *reservation.Reservation) Patience {
	now := s.Clock.Now()
	sec := func(f float64) time.Duration { return time.Duration(f * float64(time.Second)) }
	w := now.Sub(since).Seconds()
	p := Patience{Now: now, Horizon: now.Add(sec(max(reservation.KH1, reservation.KA1*w))), own: own, soon: sec(max(reservation.KH0, reservation.KAlpha*w)), blind: sec(reservation.KB0 + reservation.KAge*w)}
	if !s.Quota.Contested() {
		return p
	}
	if p.queue = s.Quota.Queue(queue); p.queue == nil {
		return p
	}
	p.idle.Add(demand, 1)
	for r := range s.Reservations.Starving() {
		if r != own && (r.Since.Before(since) || r.Since.Equal(since) && (own == nil || r.Before(own))) {
			p.idle.AddIn(p.queue, s.Quota.Queue(r.Owner.Queue), r.Charge, 1)
		}
	}
	return p
}

func (s *State) outwaits(patience Patience, p *Pod) bool {
	return p != nil && patience.queue != nil && patience.queue.Trails(s.Quota.Queue(p.Queue()), patience.idle)
}

// Drains reports whether a pod can be expected to end by itself, as soon as a unit's patience requires. It also returns when, or zero.
func (s *State) Drains(p *Pod, patience Patience) (expected time.Time, drains bool) {
	end := s.endOf(p, patience.Now)
	soon := !end.Expected.IsZero() && end.Expected.Sub(patience.Now) <= patience.soon
	if !soon && patience.Now.Sub(p.startTime()) > patience.blind && !p.Leaving() && !s.outwaits(patience, p) && (patience.own == nil || !slices.Contains(patience.own.Blockers, p.Placed)) {
		return end.Expected, false
	}
	if patience.awaits(end) && !p.stuck {
		return end.Expected, true
	}
	if !end.Expected.IsZero() && reservation.KFar > 0 && !p.Leaving() {
		return end.Expected, false
	}
	ends := p.Leaving() || p.Object.Spec.RestartPolicy != v1.RestartPolicyAlways
	// A new reservation does not wait for the same pods as one that ran out.
	overstayed := p.awaited >= s.Config.ReservationTimeout.Duration
	return end.Expected, ends && !p.stuck && (!overstayed || p.awaited < deadlineHorizon && s.outwaits(patience, p))
}

func (p Patience) awaits(end workload.End) bool {
	return !end.Expected.IsZero() && !end.Expected.After(p.Horizon)
}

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
	if start := s.startAfter(blockers, patience.Now); start != r.Start {
		r.Start = start
		s.noteReservation(r)
	}
	var due time.Time
	switch {
	case !r.Start.Open && !r.Start.At.After(patience.Horizon):
		due = r.Start.At
	case slices.ContainsFunc(blockers, func(p *cluster.Pod) bool { return s.outwaits(patience, s.PodOf(p)) }):
		due = r.Progress.Add(deadlineHorizon)
	}
	s.setEnd(r, due)
}

func (s *State) startAfter(blockers []*cluster.Pod, now time.Time) (start reservation.Start) {
	firm := true
	for _, placed := range blockers {
		p := s.PodOf(placed)
		if p == nil {
			continue
		}
		end := s.endOf(p, now)
		start.At, start.Open = instant.Latest(start.At, end.Expected), start.Open || end.Expected.IsZero()
		start.Latest, firm = instant.Latest(start.Latest, end.Latest), firm && !end.Latest.IsZero()
	}
	if !firm {
		start.Latest = time.Time{}
	}
	return start
}

// dropBlocker takes a pod that leaves its node. It may have held quota for a reservation on any other.
func (s *State) dropBlocker(p *cluster.Pod) {
	for r := range s.Reservations.Starving() {
		if i := slices.Index(r.Blockers, p); i >= 0 {
			if s.SetBlockers(r, slices.Delete(r.Blockers, i, i+1)); len(r.Blockers) == 0 && len(r.Backfilled) > 0 {
				s.retryOwner(r)
			}
		}
	}
}
