package ranking

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// rawScores are those that have to be scaled against the other feasible nodes.
type rawScores struct {
	taints, nodeAffinity, spread, podAffinity int64
}

// Best returns a feasible node with the top score, or nil.
func (r *Ranking) Best() *cluster.Node {
	var best *level
	for _, g := range r.open {
		if l := g.top(); best == nil || l.total() > best.total() {
			best = l
		}
	}
	if best == nil {
		return nil
	}
	return r.cluster.Slots()[best.first]
}

// InOrder yields all feasible nodes, best first.
func (r *Ranking) InOrder() iter.Seq[*cluster.Node] {
	var levels []*level
	for _, g := range r.open {
		levels = append(levels, g.levels...)
	}
	slices.SortStableFunc(levels, func(a, b *level) int { return cmp.Compare(b.total(), a.total()) })
	return func(yield func(*cluster.Node) bool) {
		for _, l := range levels {
			for id, more := l.first, true; more; more = id != l.first {
				if !yield(r.cluster.Slots()[id]) {
					return
				}
				id = r.groups.links[id].next
			}
		}
	}
}

// Feasible counts the nodes that can take a pod of the class.
func (r *Ranking) Feasible() int {
	nodes := 0
	for _, g := range r.open {
		nodes += g.size
	}
	return nodes
}

// RuleRefused reports whether spread or affinity has refused a node that had
// room, in this decision or one of its trials.
func (r *Ranking) RuleRefused() bool { return r.ruleRefused }

func (l *level) total() int64 { return l.score + l.group.bonus }

// weigh finds the groups that spread and affinity allow now, and the scaled scores that each adds to its nodes' own.
func (r *Ranking) weigh() {
	r.open, r.ruleRefused = r.open[:0], false
	for _, g := range r.groups.all {
		if r.admits(g.top().first) {
			r.open = append(r.open, g)
		} else {
			r.ruleRefused = true
		}
	}
	if len(r.open) > 1 {
		r.scoreRaw()
		r.scale()
	}
}

func (r *Ranking) admits(id cluster.NodeID) bool {
	if n := r.cluster.Slots()[id]; len(r.cluster.Nominated()) > 0 && len(n.Nominees) > 0 {
		return r.Try(n).Fits()
	}
	return r.rules.refusal(id, nil) == nil
}

func (r *Ranking) scoreRaw() {
	for _, g := range r.open {
		id := g.top().first
		v := &r.filters.verdicts[id]
		g.raw = rawScores{taints: int64(v.taints), nodeAffinity: int64(v.affinity), podAffinity: r.rules.podAffinity.score(id)}
	}
	r.rules.spread.score(r.open)
}

// scale does each plugin's NormalizeScore. It leaves out what all nodes would get alike.
func (r *Ranking) scale() {
	low := rawScores{spread: math.MaxInt64, podAffinity: math.MaxInt64}
	high := rawScores{podAffinity: math.MinInt64}
	for _, g := range r.open {
		high.taints = max(high.taints, g.raw.taints)
		high.nodeAffinity = max(high.nodeAffinity, g.raw.nodeAffinity)
		low.podAffinity, high.podAffinity = min(low.podAffinity, g.raw.podAffinity), max(high.podAffinity, g.raw.podAffinity)
		if g.raw.spread != unscored {
			low.spread, high.spread = min(low.spread, g.raw.spread), max(high.spread, g.raw.spread)
		}
	}
	w := &r.profile.Weights
	for _, g := range r.open {
		g.bonus = w.Images*r.images.score(r.cluster.Slots()[g.top().first], r.cluster.Size()) +
			w.NodeAffinity*percent(g.raw.nodeAffinity, high.nodeAffinity) -
			w.Taints*percent(g.raw.taints, high.taints) +
			w.Spread*scaleSpread(g.raw.spread, low.spread, high.spread) +
			w.PodAffinity*scaleBetween(g.raw.podAffinity, low.podAffinity, high.podAffinity)
	}
}

func percent(raw, high int64) int64 {
	if high == 0 {
		return 0
	}
	return maxScore * raw / high
}

func scaleSpread(raw, low, high int64) int64 {
	switch {
	case raw == unscored:
		return 0
	case high == 0:
		return maxScore
	default:
		return percent(high+low-raw, high)
	}
}

func scaleBetween(raw, low, high int64) int64 {
	if high == low {
		return 0
	}
	return int64(float64(maxScore) * (float64(raw-low) / float64(high-low)))
}
