package ranking

import (
	"iter"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fullness"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// Best returns a feasible node with the top score, of those with the highest precedence, or nil.
func (r *Ranking) Best() *cluster.Node {
	best := r.topLevel()
	if len(r.groups.pools) > 0 {
		best = r.draw(best)
	}
	if best == nil {
		return nil
	}
	return r.cluster.Slots()[best.first]
}

func (r *Ranking) topLevel() (best *level) {
	var most int64
	for _, g := range r.open {
		if last := len(g.scores) - 1; g.contends && last >= 0 && (best == nil || g.scores[last]+g.bonus > most) {
			best, most = g.levels[last], g.scores[last]+g.bonus
		}
	}
	return best
}

func (l *level) total() int64 { return l.score + l.group.bonus }

// draw takes nodes out of the pools until none there is better than the best level, which it returns.
// A pool wins a tie, since a node that is in a level has most likely had its turn.
func (r *Ranking) draw(best *level) *level {
	least := int64(fullness.None)
	if best != nil {
		least = best.total()
	}
	for tier := r.tier(least); len(tier) > 0; tier = r.tier(least) {
		bonus := tier[0].group.bonus
		if drawn := r.drawFrom(tier, least-bonus); drawn != nil {
			best, least = drawn, drawn.total()+1
		}
	}
	return best
}

// tier returns the pools with the highest bonus, of those that may have a node with some total.
func (r *Ranking) tier(least int64) []*pool {
	tier := r.scratch.tier[:0]
	for _, p := range r.groups.pools {
		switch g := p.group; {
		case !g.open || !g.contends || p.ceiling+g.bonus < least:
		case len(tier) == 0 || g.bonus == tier[0].group.bonus:
			tier = append(tier, p)
		case g.bonus > tier[0].group.bonus:
			tier = append(tier[:0], p)
		}
	}
	r.scratch.tier = tier
	return tier
}

// drawFrom moves the best node of some pools to its level if it has some score, and returns that level.
// Afterwards the pools' ceilings are no higher than its score, or lower than the least.
func (r *Ranking) drawFrom(tier []*pool, least int64) *level {
	nodes, size := &r.scratch.nodes, 0
	nodes.Clear()
	for _, p := range tier {
		nodes.AddList(p.nodes)
		size += p.size
	}
	nodes.Keep(r.groups.pooled)
	steps := min(size, r.credit)
	s := fullness.Search{Scorer: &r.scorer, Start: r.start, Steps: steps, Least: least}
	if r.mix != nil {
		s.Penalty = func(id cluster.NodeID) int64 { return -r.packing(r.cluster.Slots()[id]) }
	}
	r.searchByImage(&s, nodes, 0, 0)
	r.credit -= steps - max(0, s.Steps)
	if s.Steps < 0 {
		return r.dissolve(tier, least)
	}
	for _, p := range tier {
		p.ceiling = min(p.ceiling, s.Least-1)
	}
	if !s.Found {
		return nil
	}
	g := r.groups.of(s.Node)
	r.groups.put(s.Node, g, s.Least-1)
	l := g.top()
	l.first = s.Node
	return l
}

// dissolve is drawFrom by scoring all nodes.
func (r *Ranking) dissolve(tier []*pool, least int64) (best *level) {
	for _, p := range tier {
		r.groups.dissolve(p, r.start, func(id cluster.NodeID) int64 { return r.score(r.cluster.Slots()[id]) })
		if l := p.group.top(); l.score >= least {
			best, least = l, l.score+1
		}
	}
	return best
}

// searchByImage splits nodes by the class's images from one on, until all have the same image score.
// Each holds images of some weight among the earlier ones. It uses up the set.
func (r *Ranking) searchByImage(s *fullness.Search, nodes *nodeset.Set, next int, weight int64) {
	im := &r.images
	low, high := im.scoreOf(weight), im.scoreOf(weight+im.weightFrom(next))
	if s.Steps--; s.Steps < 0 || r.ceiling+high < s.Least || nodes.Empty() {
		return
	}
	if low == high {
		r.index.Run(s, *nodes, low)
		return
	}
	image := &im.held[next]
	image.scratch.CopyFrom(*nodes)
	image.scratch.Keep(image.holders)
	nodes.Drop(image.holders)
	r.searchByImage(s, &image.scratch, next+1, weight+image.weight)
	r.searchByImage(s, nodes, next+1, weight)
}

// Feasible yields the nodes that can take a pod of the class, in no order.
func (r *Ranking) Feasible() iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		for _, g := range r.open {
			for id := range r.groups.nodesOf(g) {
				if !yield(r.cluster.Slots()[id]) {
					return
				}
			}
		}
	}
}
