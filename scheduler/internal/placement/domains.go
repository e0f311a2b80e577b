package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
)

// Victims are compared in as many domains as take placementsCompared placements, but in at least 2 and at most maxCompared.
const (
	maxCompared        = 16
	placementsCompared = 2000
)

// top returns the domain in which all members have to lie, as far as that is known before any try.
func (l *layout) top() *topology.Domain {
	if l == nil {
		return nil
	}
	return cmp.Or(l.whole.home, l.tree.Root)
}

// findInLayout first rules out by counts what it can. Then it tries the domains that the counts find tightest, and then any way at all.
func (s *Search) findInLayout() *Plan {
	l, v := s.layout, s.survey(asTheyAre)
	if s.approach.Evictor != nil {
		v.supposition = withoutVictims
	}
	switch {
	case !s.enoughAreUsable(): // A try only finds what to blame.
		s.noteLack(Lack{})
		return s.tryIn(l.top(), (*Search).hardestFirst)
	case s.approach.Pinned:
		s.noteLack(Lack{})
		return s.onReservedNodes()
	}
	s.Obstacles.NodesJudged = true
	ceilings, lack := v.ceilings()
	if s.noteLack(lack); lack.RuledOut() {
		return nil
	}
	if s.approach.Evictor != nil {
		return v.cheapest(ceilings)
	}
	if plan := v.compactly(); plan != nil {
		return plan
	}
	return s.findIn(ceilings)
}

func (s *Search) noteLack(lack Lack) {
	if lack.RuledOut() {
		s.Obstacles.blame(Nodes, "")
		s.Obstacles.Path = cmp.Or(s.Obstacles.Path, decision.Scan)
	}
	s.Obstacles.noteLack(lack)
}

// keepsToReserved reports whether members have more than a claim to their reserved nodes: volumes there, or a seat in a gang that has begun.
func (s *Search) keepsToReserved() bool {
	return slices.ContainsFunc(s.Own, func(r *reservation.Reservation) bool {
		return r.Kind == reservation.Binding || r.Kind == reservation.MinResources && len(s.Unit.MinResources) == 0
	})
}

// onReservedNodes tries those first, in their domain.
func (s *Search) onReservedNodes() *Plan {
	if d := s.reservedDomain(); d != nil && s.layout.absent == nil {
		return s.tryIn(d, (*Search).hardestFirst)
	}
	return nil
}

// reservedDomain returns the one of the required level in which room is held for the unit, or nil.
func (s *Search) reservedDomain() *topology.Domain {
	l := s.layout
	if n := s.members[0].reserved; n != nil {
		if d := l.tree.Leaf(n).At(l.whole.required); d != nil && d.Labelled && l.top().Contains(d) {
			return d
		}
	}
	return nil
}

// look runs a function that reads counts, with the pods gone that the approach supposes so. No try may be open.
func (s *Search) look(read func()) {
	s.open(s.layout.top())
	defer s.Close()
	read()
}

// ceilings yields the domains of the required level that meet all requirements, the best first, or else says why there are none.
func (v *survey) ceilings() (ceilings iter.Seq[*topology.Domain], lack Lack) {
	l := v.layout
	if l.absent != nil {
		return nil, Lack{Unmet: l.absent}
	}
	var (
		all   iter.Seq[*topology.Domain]
		first *topology.Domain
	)
	v.look(func() {
		if v.unmet(l.top()) == nil {
			all = v.byCount()
			first = v.firstToMeet(all)
		}
		if first == nil {
			lack = v.lack()
		}
	})
	return func(yield func(*topology.Domain) bool) {
		if !yield(first) {
			return
		}
		var rest []*topology.Domain
		v.look(func() {
			rest = slices.DeleteFunc(slices.Collect(all), func(d *topology.Domain) bool { return d == first || v.unmet(d) != nil })
		})
		slices.Values(rest)(yield)
	}, lack
}

func (v *survey) firstToMeet(domains iter.Seq[*topology.Domain]) *topology.Domain {
	for d := range domains {
		if v.Step(); v.unmet(d) == nil {
			return d
		}
	}
	return nil
}

// byCount yields the domains of the required level that have room for the leading shape: the one with the unit's reservation,
// and then the one with the cheapest victims, or else the tightest of those that have most room for the members above the minimum.
func (v *survey) byCount() iter.Seq[*topology.Domain] {
	l := v.layout
	if top := l.top(); top.Depth == l.whole.required {
		return slices.Values([]*topology.Domain{top})
	}
	waiting := byShape(l.whole.members)[0]
	shape, r := waiting[0].shape, topology.Request{Pods: v.sure(waiting)}
	if shape.Refusal != nil {
		shape = v.members[slices.IndexFunc(v.members, func(m *member) bool { return m.class.Refusal == nil })].shape
	}
	counts, reserved := v.of(shape), v.reservedDomain()
	holders := counts.AppendHolders(nil, l.tree.Root, l.whole.required, r)
	for i := range holders {
		switch h := &holders[i]; {
		case h.Domain == reserved:
			h.Cost = -1
		case v.supposition == withoutVictims:
			h.Cost = v.estimate(shape, h.Domain, max(1, r.Pods))
		default:
			h.Cost = int64(max(0, len(waiting)+v.absent()-counts.Of(h.Domain)))
		}
	}
	return counts.Tightest(holders, r)
}

// lack is for a unit that no domain can hold.
func (v *survey) lack() Lack {
	l := v.layout
	whole := l.requirements[0]
	lack := Lack{Unmet: cmp.Or(v.unmet(l.top()), whole)}
	domains := slices.Collect(whole.domainsFor(l.top(), func(*topology.Domain) bool { return true }))
	for _, n := range whole.needs {
		if shortfall := n.pods - mostIn(v.of(n.shape), domains); shortfall > lack.Shortfall {
			lack.Lead, lack.Shortfall = n.shape, shortfall
		}
	}
	return lack
}

// compactly places the unit in the narrowest domain that holds it, if it has more to its layout than one required level.
func (v *survey) compactly() *Plan {
	l := v.layout
	if v.keepsToReserved() {
		if plan := v.onReservedNodes(); plan != nil {
			return plan
		}
	}
	if !v.pick() {
		return nil
	}
	r, shape := v.request(l.whole)
	if r.Depth <= l.whole.required && !slices.ContainsFunc(l.whole.parts, func(p *part) bool { return p.role != nil }) {
		return nil
	}
	// A preference that fails says nothing of why the unit waits.
	defer func(was Obstacles) {
		o := &v.Obstacles
		o.Blame, o.Message, o.Path, o.Cause, o.Useless = was.Blame, was.Message, was.Path, was.Cause, was.Useless
	}(v.Obstacles)
	if v.hasBest(shape) {
		if plan := v.Search.survey(atTheirBest).arrangeInAny(v); plan != nil || len(l.keys) == 0 {
			return plan
		}
	}
	return v.arrangeInAny(v)
}

// arrangeInAny tries the domains that the survey suggests, as far as another that is an upper bound allows them.
func (v *survey) arrangeInAny(bound *survey) *Plan {
	l := v.layout
	v.open(l.top())
	for aim := range v.domainsOf(l.whole, l.top()) {
		ceiling := aim.At(l.whole.required)
		if v.Step(); bound.unmet(ceiling) != nil {
			continue
		}
		v.Close()
		if plan := v.tryIn(ceiling, v.arrange(aim)); plan != nil {
			return plan
		}
		if v.open(l.top()); v.OutOfWork() {
			break
		}
	}
	v.Close()
	return nil
}

// cheapest tries the domains whose victims look cheapest, and takes the one where they are. A tie goes to the preferred level.
func (v *survey) cheapest(ceilings iter.Seq[*topology.Domain]) *Plan {
	type offer struct {
		domain *topology.Domain
		price  Price
	}
	var offers []offer
	limit := min(max(placementsCompared/v.need, 2), maxCompared)
	reserved, rivals := v.reservedDomain(), v.layout.top().Depth < v.layout.whole.preferred
	for _, domains := range []iter.Seq[*topology.Domain]{v.preferredDomains(limit), ceilings} {
		found := 0
		for d := range domains {
			plan := v.evictIn(d)
			if plan == nil {
				continue
			}
			// A unit stays where its victims are leaving already.
			if !rivals || d == reserved && v.approach.Ends == nil || len(plan.Removed) == len(v.approach.Without) {
				return plan
			}
			offers = append(offers, offer{d, v.approach.Evictor.Price()})
			if v.Close(); found == limit-1 {
				break
			}
			found++
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return slices.Compare(a.price, b.price) })
	for _, o := range offers {
		if plan := v.evictIn(o.domain); plan != nil {
			return plan
		}
	}
	v.Obstacles.Disturbed = v.Obstacles.Disturbed || len(offers) > 0
	return nil
}

// preferredDomains yields some of the preferred level that could hold a unit which has yet to choose.
func (v *survey) preferredDomains(limit int) iter.Seq[*topology.Domain] {
	var domains []*topology.Domain
	if whole := v.layout.whole; whole.preferred > whole.required && v.reservedDomain() == nil && v.pick() {
		v.look(func() {
			r, shape := v.request(whole)
			for d := range v.holders(whole, shape, r, v.nearnessOf(whole), v.layout.top(), whole.preferred) {
				if domains = append(domains, d); len(domains) == limit {
					break
				}
			}
		})
	}
	return slices.Values(domains)
}

func (v *survey) evictIn(d *topology.Domain) *Plan {
	if len(v.layout.bonded) > 0 && v.reservedDomain() != nil {
		if plan := v.tryIn(d, (*Search).hardestFirst); plan != nil {
			return plan
		}
	}
	if len(v.layout.bonded) > 0 && v.pick() {
		if plan := v.tryIn(d, v.arrange(d)); plan != nil {
			return plan
		}
	}
	return v.findIn(slices.Values([]*topology.Domain{d}))
}
