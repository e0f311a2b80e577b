// Package assign decides which shard owns each node. It is one pure function of
// the whole cluster, so the same state gives the same plan in any order.
//
// Bounds come first and are met at once: selectors and maximums (bounds.go), then
// minimums. After that each shard in turn takes the nodes in its range (grow.go).
// Only those moves follow the load, so only they are damped.
package assign

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Rules damp the moves that follow the load.
type Rules struct {
	Now time.Time
	// Hysteresis is how many points a node must be past a threshold to change its owner.
	Hysteresis float64
	// MinimumStay is how long a node stays, unless one of the two shards changes meanwhile.
	MinimumStay time.Duration
	// Allowance is how many such moves may be made now.
	Allowance int
}

// Plan is what has to change.
type Plan struct {
	// Moves are in the order of the nodes' names.
	Moves []Move
	// Short holds the shards that are left below their minimum.
	Short map[string]Shortfall
	// Spent is how much of the allowance the moves take.
	Spent int
	// Capped says that a larger allowance would have been used.
	Capped bool
	// Review is when the first stay ends that keeps a node from moving, or zero.
	Review time.Time
}

// Move gives a node another owner. An empty name is no shard.
type Move struct {
	Node, From, To string
	Cause          Cause
}

// Cause is why a node moves.
type Cause string

// The causes of a Move.
const (
	Unowned     Cause = "unowned"
	Deleted     Cause = "deleted"
	Selector    Cause = "selector"
	Maximum     Cause = "maximum"
	Minimum     Cause = "minimum"
	Utilization Cause = "utilization"
	Priority    Cause = "priority"
)

// Shortfall is how a shard stands that cannot have its minimum.
type Shortfall struct {
	// Owned is how many nodes it gets, of the Eligible ones that it could use.
	Owned, Eligible int
}

// Assign plans the fewest moves that it finds to give every shard what it asks
// for. It changes none of its arguments.
func Assign(shards []Shard, nodes []*Node, rules Rules) Plan {
	p := newPlanner(shards, nodes, rules)
	p.enforceLimits()
	p.meetMinimums()
	// What a later shard takes can leave an earlier one room, or a node to spare.
	for again := true; again; {
		again = false
		for _, s := range p.parties {
			again = p.relieve(s) || again
		}
		for _, s := range p.parties {
			again = p.grow(s) || again
		}
	}
	return p.finish()
}

// party is a shard while the plan is made.
type party struct {
	*Shard
	rank, count int
	// serving is how many of the count are not closed.
	serving int
}

// tally counts a node in, or with -1 out.
func (s *party) tally(l *lot, by int) {
	if s.count += by; !l.Closed {
		s.serving += by
	}
}

// canSpare reports whether the shard's minimum is no worse off without one of its nodes.
func (s *party) canSpare(l *lot) bool { return s.serving > s.Min || l.Closed && s.count > s.Min }

// lot is a node while the plan is made. It has a copy of all that the plan reads,
// since following pointers into a large cluster would cost more than the sorting.
type lot struct {
	Node
	owner *party
	// fits and distances go by the parties' ranks.
	fits      []Fit
	distances []float64
	// cause is set once the node has left the owner that it came with. Moving it again costs nothing.
	cause Cause
	// open marks a node that was free at some point, which no hysteresis protects.
	open bool
}

func (l *lot) fit(s *party) Fit { return l.fits[s.rank] }

// strays reports whether the node is out of its owner's range.
func (l *lot) strays() bool { return l.owner != nil && l.fit(l.owner) <= Outside }

// availableTo reports whether the node is free, or with another shard that can lose it.
func (l *lot) availableTo(s *party) bool {
	return l.owner == nil || l.owner != s && !l.owner.Frozen
}

type planner struct {
	Rules
	plan Plan
	// parties are in the order in which they choose, and lots in that of their names.
	parties []*party
	lots    []*lot
}

func newPlanner(shards []Shard, nodes []*Node, rules Rules) *planner {
	p := &planner{Rules: rules, plan: Plan{Short: map[string]Shortfall{}}}
	byName := make(map[string]*party, len(shards))
	for i := range shards {
		s := &party{Shard: &shards[i]}
		p.parties, byName[s.Name] = append(p.parties, s), s
	}
	slices.SortFunc(p.parties, func(a, b *party) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	for rank, s := range p.parties {
		s.rank = rank
	}

	size := len(shards)
	lots, fits, distances := make([]lot, len(nodes)), make([]Fit, len(nodes)*size), make([]float64, len(nodes)*size)
	p.lots = make([]*lot, len(nodes))
	for i, n := range inOrderOfNames(nodes) {
		l := &lots[i]
		*l = lot{Node: *n.Node, owner: byName[n.Owner], fits: fits[i*size:][:size], distances: distances[i*size:][:size]}
		for _, s := range p.parties {
			l.fits[s.rank], l.distances[s.rank] = s.judge(n.Node, rules.Hysteresis)
		}
		switch {
		case l.owner != nil:
			l.owner.tally(l, 1)
		case n.Owner == "":
			l.open, l.cause = true, Unowned
		default:
			l.open, l.cause = true, Deleted
		}
		p.lots[i] = l
	}
	return p
}

// named has a node's name at hand for sorting.
type named struct {
	name string
	*Node
}

func inOrderOfNames(nodes []*Node) []named {
	sorted := make([]named, len(nodes))
	for i, n := range nodes {
		sorted[i] = named{n.Name, n}
	}
	slices.SortFunc(sorted, func(a, b named) int { return strings.Compare(a.name, b.name) })
	return sorted
}

// give hands a node to a shard, or with nil to nobody.
func (l *lot) give(to *party, cause Cause) {
	if l.owner != nil {
		l.owner.tally(l, -1)
	}
	if to != nil {
		to.tally(l, 1)
	}
	l.owner, l.cause, l.open = to, cmp.Or(l.cause, cause), l.open || to == nil
}

func (p *planner) finish() Plan {
	for _, l := range p.lots {
		to := ""
		if l.owner != nil {
			to = l.owner.Name
		}
		if to != l.Owner {
			p.plan.Moves = append(p.plan.Moves, Move{Node: l.Name, From: l.Owner, To: to, Cause: l.cause})
		}
	}
	for _, s := range p.parties {
		if !s.Frozen && s.count < s.Min {
			eligible := p.filter(func(l *lot) bool { return l.owner == s || l.fit(s) >= Outside })
			p.plan.Short[s.Name] = Shortfall{Owned: s.count, Eligible: len(eligible)}
		}
	}
	return p.plan
}

func (p *planner) filter(keep func(*lot) bool) []*lot {
	var kept []*lot
	for _, l := range p.lots {
		if keep(l) {
			kept = append(kept, l)
		}
	}
	return kept
}
