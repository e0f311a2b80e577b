package assign

import (
	"slices"

	"github.com/stencil-scheduler/stencil/internal/instant"
)

// grow has a shard take the nodes in its range, and reports whether it got any.
//
// A node only ever goes from nobody, from an owner whose range it has left, or
// from a lower priority, to a shard in whose range it is. So growing comes to an end.
func (p *planner) grow(s *party) (grew bool) {
	offers := p.bestFirst(s, func(l *lot) bool { return l.temptsAway(s) })
	if len(offers) == 0 {
		return false
	}
	strays := pile(p.worstFirst(s, (*lot).strays))
	spares := map[*party]*pile{}
	for _, l := range offers {
		if !l.temptsAway(s) {
			continue
		}
		needed := l.owner != nil && !l.owner.canSpare(l)
		if l.Closed && (needed || s.count >= s.Max) {
			continue // It is not worth moving another node for.
		}
		t := trade{taker: s, wanted: l}
		if donor := l.owner; needed {
			if spares[donor] == nil {
				spares[donor] = new(pile(p.bestFirst(donor, func(l *lot) bool { return l.replaces(donor, s) })))
			}
			t.replacement = spares[donor].top(func(l *lot) bool { return l.replaces(donor, s) && p.mayLeave(l, donor) })
			if t.replacement == nil {
				continue
			}
		}
		if s.count >= s.Max && (t.replacement == nil || t.replacement.owner != s) {
			// A node at the very edge of the range is not worth losing another for.
			if l.fit(s) != Deep {
				continue
			}
			if t.dropped = strays.top(func(l *lot) bool { return l.owner == s && p.mayLeave(l, s) }); t.dropped == nil {
				continue
			}
		}
		grew = p.mayLeave(l, s) && p.carryOut(t) || grew
	}
	return grew
}

// temptsAway reports whether a shard has a better claim to the node than its owner.
func (l *lot) temptsAway(s *party) bool {
	inRange := l.fit(s) == Deep || l.fit(s) == Inside && l.open
	return inRange && l.availableTo(s) && (l.owner == nil || l.strays() || l.owner.Priority < s.Priority)
}

// replaces reports whether the node could make up for one that donor loses to taker.
func (l *lot) replaces(donor, taker *party) bool {
	return !l.Closed && (l.owner == nil || l.owner == taker && l.strays()) && l.temptsAway(donor)
}

// trade is the moves that get a shard one node.
type trade struct {
	taker  *party
	wanted *lot
	// replacement goes to an owner that would otherwise fall below its minimum.
	replacement *lot
	// dropped is freed by a taker that would otherwise pass its maximum.
	dropped *lot
}

// carryOut makes a trade whole, or not at all if the allowance is too small.
func (p *planner) carryOut(t trade) bool {
	cost := 0
	for _, l := range []*lot{t.wanted, t.replacement, t.dropped} {
		if l != nil && l.cause == "" {
			cost++
		}
	}
	if cost > 0 && p.plan.Spent+cost > p.Allowance {
		p.plan.Capped = true
		return false
	}
	p.plan.Spent += cost
	if t.replacement != nil {
		t.replacement.give(t.wanted.owner, Utilization)
	}
	if t.dropped != nil {
		t.dropped.give(nil, Utilization)
	}
	if t.wanted.strays() {
		t.wanted.give(t.taker, Utilization)
	} else {
		t.wanted.give(t.taker, Priority)
	}
	return true
}

// mayLeave reports whether a node's stay is over. If not, it notes when to look again.
func (p *planner) mayLeave(l *lot, asker *party) bool {
	end := l.Since.Add(p.MinimumStay)
	if l.cause != "" || !p.Now.Before(end) || asker.Changed.After(l.Since) || l.owner.Changed.After(l.Since) {
		return true
	}
	p.plan.Review = instant.Earliest(p.plan.Review, end)
	return false
}

// pile is a list of nodes that is used up from the front.
type pile []*lot

// top returns the first node that will do, or nil, and discards those before it.
func (p *pile) top(willDo func(*lot) bool) *lot {
	i := slices.IndexFunc(*p, willDo)
	if i < 0 {
		*p = nil
		return nil
	}
	*p = (*p)[i:]
	return (*p)[0]
}
