package fullness

import (
	"math"
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"
)

// None is below every score.
const None = math.MinInt64 / 2

// slack is more than floating point can be off by, so that a bound errs on the safe side.
const slack = 1e-9

// bound is at least the score of every node in a box that has room, or None if no node has.
func (s *Scorer) bound(box []span) int64 {
	for _, want := range s.wants {
		if have := &box[want.axis]; have.onAll() && have.leastAfter(want.request) > 1+slack {
			return None
		}
	}
	total := s.fitWeight * s.fitBound(box)
	if s.balanced {
		total += s.balanceWeight * balanceFor(s.gainBound(box))
	}
	if s.packs {
		total -= s.leastWaste(box) << scoreBits
	}
	return total
}

func (s *span) onAll() bool  { return s.mostUnit <= 1 }
func (s *span) onNone() bool { return s.leastUnit > 1 }

func (s *span) leastAfter(request int64) float64 { return s.leastUsed + float64(request)*s.leastUnit }
func (s *span) mostAfter(request int64) float64  { return s.mostUsed + float64(request)*s.mostUnit }

// roundedDown is the most that a number can be rounded down to.
func roundedDown(x float64) int64 { return int64(x + slack) }

func (s *Scorer) fitBound(box []span) int64 {
	var sum, weights, highest int64
	// A resource that counts on only some nodes can raise the mean by its absence.
	optional := false
	for i := range s.fit {
		r := &s.fit[i]
		have := &box[r.axis]
		if have.onNone() {
			continue
		}
		least, most := percent*min(1, have.leastAfter(r.request)), percent
		if have.onAll() {
			most *= min(1, have.mostAfter(r.request))
		}
		var score int64
		switch s.strategy {
		case config.LeastAllocated:
			score = roundedDown(percent - least)
		case config.MostAllocated:
			score = roundedDown(most)
		default:
			scores := s.shape[int64(least-slack) : roundedDown(most)+1]
			score, optional = slices.Max(scores), optional || slices.Min(scores) <= 0
		}
		sum, weights, highest, optional = sum+score*r.weight, weights+r.weight, max(highest, score), optional || !have.onAll()
	}
	if optional {
		return highest
	}
	return s.mean(sum, weights)
}

const percent = float64(maxScore)

// rise is what a pod adds to the share of one resource, on the nodes of a box.
type rise struct {
	*span
	least, most float64
}

// gainBound is at least what the pod adds to the evenness of any node in a box.
func (s *Scorer) gainBound(box []span) int64 {
	var (
		buffer  [4]rise
		largest float64
		alike   = true
	)
	rises := buffer[:0]
	for i := range s.balance {
		have, request := &box[s.balance[i].axis], float64(s.balance[i].request)
		switch {
		case have.onNone():
		case have.onAll():
			r := rise{have, min(request*have.leastUnit, 1-have.mostUsed), min(request*have.mostUnit, 1)}
			rises, largest = append(rises, r), max(largest, r.most)
		default:
			alike, largest = false, 1
		}
	}
	switch {
	case alike && len(rises) < 2:
		return 0
	case alike && len(rises) == 2:
		return pairGainBound(rises[0], rises[1])
	default:
		// A standard deviation changes by no more than that of the changes.
		return roundedDown(percent/2*largest) + 1
	}
}

// pairGainBound takes the lower of two bounds. One is close for a box whose nodes all lean
// the same way, however far. The other is close for a small box, since it knows the rounding.
func pairGainBound(a, b rise) int64 {
	low, high := a.leastUsed-b.mostUsed, a.mostUsed-b.leastUsed // of the difference between the shares
	down, up := a.least-b.most, a.most-b.least                  // of the change to it
	nearest := func(from, to float64) float64 { return max(from, -to, 0) }

	evened := max(math.Abs(low)-nearest(low+down, low+up), math.Abs(high)-nearest(high+down, high+up))
	byChange := int64(math.Floor(percent/2*evened+slack)) + 1

	before := evennessOf(max(-low, high)/2 + slack/percent)
	after := roundedDown(percent - percent/2*nearest(low+down, high+up))
	return min(byChange, after-before)
}
