package state

import (
	"slices"
	"time"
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
