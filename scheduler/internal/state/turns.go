package state

import (
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// turnReview is how often the starving units of different queues are put in order again. Their attempts come as often.
const turnReview = 30 * time.Second

// reviewTurns tells the reservations whose turn it is. In a full cluster all work starves, and would otherwise go by its age alone.
func (s *State) reviewTurns(now time.Time) {
	if !s.Reservations.HasStarving() || now.Before(s.turnsReviewed.Add(turnReview)) {
		return
	}
	if s.turnsReviewed = now; s.Reservations.SetTurns(s.Quota.Turns()) {
		for _, r := range slices.Collect(s.Reservations.Starving()) {
			s.renew(r, r.Owner)
		}
	}
}

// Patience says which pods a starving unit awaits past the timeout of a reservation: those of a queue that
// its own trails. Otherwise small jobs that run for hours would keep a queue of large ones from its share.
type Patience struct {
	queue *quota.Account
	// idle is the room that the unit would hold, beside those that have starved for longer.
	idle quota.Change
}

// Patience returns that of a unit with a demand, which began to wait at a time. Its reservation may be nil.
func (s *State) Patience(queue string, demand resources.Demand, since time.Time, own *reservation.Reservation) Patience {
	p := Patience{queue: s.Quota.Queue(queue)}
	if p.queue == nil || !s.Quota.Contested() {
		return Patience{}
	}
	p.idle.Add(demand, 1)
	for r := range s.Reservations.Starving() {
		if r != own && (r.Since.Before(since) || r.Since.Equal(since) && (own == nil || r.Before(own))) {
			p.idle.AddIn(p.queue, s.Quota.Queue(r.Owner.Queue), s.ChargeOf(r), 1)
		}
	}
	return p
}

func (s *State) outwaits(patience Patience, p *Pod) bool {
	return p != nil && patience.queue != nil && patience.queue.Trails(s.Quota.Queue(p.Queue()), patience.idle)
}
