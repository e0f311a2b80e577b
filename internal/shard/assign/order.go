package assign

import (
	"cmp"
	"slices"
)

// Drawbacks of a node for a shard. Each outweighs all that come before it.
const (
	// warmWasted is warm, which is of no use to this shard and may be to another.
	warmWasted = 1 << iota
	// coveted is in the range of a shard with a higher priority.
	coveted
	// inUse is in range for its owner.
	inUse
	// owned has an owner.
	owned
	// foreign would have to move, since it was not the shard's own to begin with.
	foreign
	// cold is not warm, though the shard prefers that.
	cold
	// outOfRange only makes up a minimum.
	outOfRange
	// closed takes no pod.
	closed
)

// bestFirst returns some of the nodes, in the order in which a shard wants them.
func (p *planner) bestFirst(s *party, keep func(*lot) bool) []*lot {
	type offer struct {
		drawbacks, index int32
		distance         float64
	}
	lots := p.filter(keep)
	offers := make([]offer, len(lots))
	for i, l := range lots {
		offers[i] = offer{drawbacks: p.drawbacks(s, l), index: int32(i), distance: l.distances[s.rank]}
	}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.drawbacks, b.drawbacks), cmp.Compare(a.distance, b.distance), cmp.Compare(a.index, b.index))
	})
	sorted := make([]*lot, len(lots))
	for i, o := range offers {
		sorted[i] = lots[o.index]
	}
	return sorted
}

// worstFirst returns some of a shard's own nodes, in the order in which it parts with them.
func (p *planner) worstFirst(s *party, keep func(*lot) bool) []*lot {
	lots := p.bestFirst(s, func(l *lot) bool { return l.owner == s && keep(l) })
	slices.Reverse(lots)
	return lots
}

func (p *planner) drawbacks(s *party, l *lot) (all int32) {
	add := func(drawback int32, applies bool) {
		if applies {
			all |= drawback
		}
	}
	others := l.owner != nil && l.owner != s
	add(closed, l.Closed)
	add(outOfRange, l.fit(s) < Inside)
	add(cold, s.PreferWarm && !l.Warm)
	add(foreign, l.Owner != s.Name)
	add(owned, others)
	add(inUse, others && !l.strays())
	add(warmWasted, !s.PreferWarm && l.Warm)
	for _, earlier := range p.parties[:s.rank] {
		add(coveted, earlier.Priority > s.Priority && l.fit(earlier) >= Inside)
	}
	return all
}
