package assign

import (
	"cmp"
	"iter"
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

// offers yields some of the nodes, in the order in which a shard wants them as things stand.
// Only nodes out of range need sorting, and most callers stop before those.
func (p *planner) offers(s *party, keep func(*lot) bool) iter.Seq[*lot] {
	byDrawbacks := make([][]*lot, 2*closed)
	for _, l := range p.lots {
		if keep(l) {
			d := p.drawbacks(s, l)
			byDrawbacks[d] = append(byDrawbacks[d], l)
		}
	}
	return func(yield func(*lot) bool) {
		for drawbacks, lots := range byDrawbacks {
			if drawbacks&outOfRange != 0 {
				slices.SortFunc(lots, func(a, b *lot) int {
					return cmp.Or(cmp.Compare(a.distances[s.rank], b.distances[s.rank]), cmp.Compare(a.Name, b.Name))
				})
			}
			for _, l := range lots {
				if !yield(l) {
					return
				}
			}
		}
	}
}

func (p *planner) bestFirst(s *party, keep func(*lot) bool) []*lot {
	return slices.Collect(p.offers(s, keep))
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
