package assign

// enforceLimits frees the nodes that a shard may not have.
func (p *planner) enforceLimits() {
	for _, l := range p.lots {
		if l.owner != nil && !l.owner.Frozen && l.fit(l.owner) == Barred {
			l.give(nil, Selector)
		}
	}
	for _, s := range p.parties {
		if surplus := s.count - s.Max; surplus > 0 && !s.Frozen {
			for _, l := range p.worstFirst(s, func(*lot) bool { return true })[:surplus] {
				l.give(nil, Maximum)
			}
		}
	}
}

// meetMinimums meets every minimum if there is any way to. If there is none, a
// higher priority wins.
func (p *planner) meetMinimums() {
	for _, s := range p.parties {
		if s.Frozen {
			continue
		}
		hasSpare := func(donor *party) bool { return donor.count > donor.Min }
		outranked := func(donor *party) bool { return hasSpare(donor) || donor.Priority < s.Priority }
		for _, yields := range []func(*party) bool{hasSpare, outranked} {
			for progress := true; progress && s.count < s.Min; {
				progress = p.raise(s, s.Min-s.count, yields, make([]bool, len(p.parties))) > 0
			}
		}
	}
}

// raise gets a shard up to want more nodes, and returns how many. It takes those
// that are free or that their owners yield, and then those that their owners can
// replace in the same way: an augmenting path, as in a maximum flow.
func (p *planner) raise(s *party, want int, yields func(donor *party) bool, visited []bool) (got int) {
	visited[s.rank] = true
	offers := p.offers(s, func(l *lot) bool {
		return l.fit(s) >= Outside && l.availableTo(s) && (l.owner == nil || !visited[l.owner.rank])
	})
	kept := make([][]*lot, len(p.parties))
	for l := range offers {
		if got == want {
			return got
		}
		if l.owner == nil || yields(l.owner) {
			l.give(s, Minimum)
			got++
		} else {
			kept[l.owner.rank] = append(kept[l.owner.rank], l)
		}
	}
	for rank, theirs := range kept {
		if n := min(len(theirs), want-got); n > 0 && !visited[rank] {
			replaced := p.raise(p.parties[rank], n, yields, visited)
			for _, l := range theirs[:replaced] {
				l.give(s, Minimum)
			}
			got += replaced
		}
	}
	return got
}

// relieve finds stand-ins for the closed nodes that make up a shard's minimum,
// and reports whether it got any.
func (p *planner) relieve(s *party) (got bool) {
	if s.Frozen || s.serving >= min(s.Min, s.count) {
		return false
	}
	useless := p.worstFirst(s, func(l *lot) bool { return l.Closed })
	for l := range p.offers(s, func(l *lot) bool { return !l.Closed && l.fit(s) >= Outside && l.availableTo(s) }) {
		if s.serving >= s.Min {
			break
		}
		if l.owner != nil && !l.owner.canSpare(l) {
			continue
		}
		if s.count >= s.Max {
			useless[0].give(nil, Maximum)
			useless = useless[1:]
		}
		l.give(s, Minimum)
		got = true
	}
	return got
}
