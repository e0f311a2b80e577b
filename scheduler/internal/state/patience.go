package state

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Held room is idle, and everyone behind it waits longer. So a unit reserves only against work that has overtaken it, and
// waits for no end that is further off than it has waited already. These are the allowances that it gets from the start.
const (
	minHorizon = 4 * time.Hour
	// A pod that has run for less than this counts as an overtaker, and one that will end within it is always awaited.
	moments = 5 * time.Minute
	// guessDiscount divides the horizon for an end that nothing enforces.
	guessDiscount = 8
	// sameTime is how much earlier a pod may have started and still count as one.
	sameTime = 10 * time.Second
	// maxOutwait is how long a unit of a queue that trails awaits a pod with no expected end.
	maxOutwait = 24 * time.Hour
)

// Patience says which pods a starving unit awaits: those that are expected to end by its Horizon, those that have overtaken it and may end at any
// time, and those of a queue that its own trails. Without the last, small jobs that run for hours would keep a queue of large ones from its share.
type Patience struct {
	Now, Horizon time.Time

	waited time.Duration
	// looseDeadlines is set if a pod has ended long before its deadline during the wait.
	looseDeadlines bool
	own            *reservation.Reservation
	queue          *quota.Account
	// idle is the room that the unit would hold, beside those that have starved for longer.
	idle quota.Change
}

// Patience returns that of a unit with a demand, which began to wait at a time. Its reservation may be nil.
func (s *State) Patience(queue string, demand resources.Demand, since time.Time, own *reservation.Reservation) Patience {
	now := s.Clock.Now()
	waited := now.Sub(since)
	p := Patience{Now: now, Horizon: now.Add(max(minHorizon, waited)), waited: waited, looseDeadlines: s.lastEarlyEnd.After(since), own: own}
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

// awaits is slower to hold room for a guess than for a deadline: where guesses are the custom, little may backfill that room.
func (pt Patience) awaits(end workload.End) bool {
	horizon := pt.Horizon.Sub(pt.Now)
	if end.Latest.IsZero() {
		horizon /= guessDiscount
	}
	return !end.Expected.IsZero() && end.Expected.Sub(pt.Now) <= horizon
}

// Overtook reports whether a pod has started during the unit's wait.
func (pt Patience) Overtook(p *Pod) bool {
	started := p.startTime()
	return started.IsZero() || pt.Now.Sub(started) <= max(pt.waited+sameTime, moments)
}

// Drains reports whether a pod can be expected to end by itself, as soon as a unit's patience requires. It also returns when, or zero.
func (s *State) Drains(p *Pod, patience Patience) (expected time.Time, drains bool) {
	end := s.endOf(p, patience.Now)
	switch expected = end.Expected; {
	case p.stuck:
	case patience.awaits(end):
		drains = true
	case !p.Leaving() && p.Object.Spec.RestartPolicy == v1.RestartPolicyAlways:
	case p.awaited < maxOutwait && s.outwaits(patience, p):
		drains = true
	case p.awaited >= s.Config.ReservationTimeout.Duration: // A reservation has run out on it.
	case p.Leaving(), patience.own != nil && (len(patience.own.Blockers) == 0 || slices.Contains(patience.own.Blockers, p.Placed)):
		drains = true
	default:
		drains = patience.Overtook(p) && (expected.IsZero() || patience.looseDeadlines || patience.waited < moments)
	}
	return expected, drains
}

// Warranted reports whether it is worth holding room while some pods end: the last to end has overtaken the unit, or is of a queue that it trails, or all end in moments.
func (s *State) Warranted(blockers []*Pod, patience Patience) bool {
	var lastBefore, lastOvertaker time.Time
	for _, p := range blockers {
		switch end := s.endOf(p, patience.Now).Expected; {
		case end.IsZero() || s.outwaits(patience, p):
			return true
		case patience.Overtook(p):
			lastOvertaker = instant.Latest(lastOvertaker, end)
		default:
			lastBefore = instant.Latest(lastBefore, end)
		}
	}
	return !lastBefore.After(instant.Latest(lastOvertaker, patience.Now.Add(moments)))
}

// noteEnd takes a pod that leaves its node.
func (s *State) noteEnd(p *Pod) {
	if deadline := s.Workloads.Deadline(p.Object, p.startTime()); !deadline.IsZero() && !p.Preempted() {
		if now := s.Clock.Now(); deadline.Sub(now) > minHorizon {
			s.lastEarlyEnd = now
		}
	}
}
