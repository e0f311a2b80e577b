package ranking

import (
	"iter"
	"math"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const maxScore = fwk.MaxScore

// maxCounted is the most nodes that are all witnesses, since their number sets the weight
// of a pod in a spread score. kube-scheduler too counts only a sample of more than that.
const maxCounted = 100

// rawScores are those that the nodes of a group have in common. All but that of the volumes are scaled against the other feasible nodes.
type rawScores struct {
	fixed               fixedScores
	spread, podAffinity int64
}

// fixedScores stay the same for as long as a group exists.
type fixedScores [5]int32

const (
	taints = iota
	nodeAffinity
	volumes
	devices
	exactType
)

func (r *Ranking) fixedScores(id cluster.NodeID) fixedScores {
	v := r.filters.verdicts.KeyOf(id)
	return fixedScores{
		taints: v.taints, nodeAffinity: v.affinity, volumes: r.view.Supply[Volumes].Score(id), devices: r.view.Supply[Devices].Score(id),
		exactType: int32(bit(r.hasExactType(id))),
	}
}

// RuleRefused reports whether spread or affinity has refused a node that had
// room, in this decision or one of its trials.
func (r *Ranking) RuleRefused() bool { return r.ruleRefused }

// weigh finds the groups that spread and affinity allow now, and the scaled scores that each adds to its nodes' own.
func (r *Ranking) weigh() {
	r.open = r.open[:0]
	for _, g := range r.groups.all {
		r.groups.resample(g)
		if g.open = r.admits(g.sample); g.open {
			r.open, g.contends = append(r.open, g), true
		} else {
			r.ruleRefused = true
		}
	}
	if r.view.Order != nil {
		r.keepHighestRank()
	}
	if len(r.open) < 2 {
		return
	}
	if len(r.rules.podAffinity.preferred) > 0 {
		for _, g := range r.open {
			g.raw.podAffinity = r.rules.podAffinity.score(g.sample)
		}
	}
	r.scoreSpread()
	r.scale()
	r.keepForemost()
}

// keepHighestRank closes the other groups. So a pool that fills up, or has quota again, moves no node.
func (r *Ranking) keepHighestRank() {
	kept, highest := r.open[:0], 0
	for _, g := range r.open {
		g.open = false
		switch rank := r.view.Order.Rank(g.sample); {
		case rank > highest:
			kept, highest = append(kept[:0], g), rank
		case rank == highest:
			kept = append(kept, g)
		}
	}
	for _, g := range kept {
		g.open = true
	}
	r.open = kept
}

func (r *Ranking) admits(id cluster.NodeID) bool {
	if len(r.cluster.Nominated()) > 0 {
		if n := r.cluster.Slots()[id]; len(n.Nominees) > 0 {
			return r.Try(n).Fits()
		}
	}
	return r.rules.refusal(id, nil) == nil
}

// extremes returns the lowest and highest raw scores of the open groups.
func (r *Ranking) extremes() (low, high rawScores) {
	low, high = rawScores{spread: math.MaxInt64, podAffinity: math.MaxInt64}, rawScores{podAffinity: math.MinInt64}
	for _, g := range r.open {
		raw := &g.raw
		high.fixed[taints] = max(high.fixed[taints], raw.fixed[taints])
		high.fixed[nodeAffinity] = max(high.fixed[nodeAffinity], raw.fixed[nodeAffinity])
		high.fixed[devices] = max(high.fixed[devices], raw.fixed[devices])
		low.podAffinity, high.podAffinity = min(low.podAffinity, raw.podAffinity), max(high.podAffinity, raw.podAffinity)
		if raw.spread != unscored {
			low.spread, high.spread = min(low.spread, raw.spread), max(high.spread, raw.spread)
		}
	}
	return low, high
}

// scale does each plugin's NormalizeScore. It leaves out what all nodes would get alike.
func (r *Ranking) scale() {
	low, high := r.extremes()
	w, ownSpread := &r.profile.Weights, len(r.class.Pod.Spec.TopologySpreadConstraints) > 0
	for _, g := range r.open {
		raw := &g.raw
		g.preference = w.NodeAffinity*percent(raw.fixed[nodeAffinity], high.fixed[nodeAffinity]) -
			w.Taints*percent(raw.fixed[taints], high.fixed[taints]) +
			w.Devices*percent(raw.fixed[devices], high.fixed[devices]) +
			w.PodAffinity*scaleBetween(raw.podAffinity, low.podAffinity, high.podAffinity)
		spread := w.Spread * scaleSpread(raw.spread, low.spread, high.spread)
		g.bonus = g.preference + spread + w.Volumes*int64(raw.fixed[volumes])
		if ownSpread {
			g.preference += spread
		}
	}
}

// Witnesses yields nodes that set the scales. Were one of them to be refused after all, another node might be the best.
func (r *Ranking) Witnesses() iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		if len(r.open) < 2 {
			return
		}
		if r.rules.spread.weighsPods && r.groups.members.Len() <= maxCounted {
			r.Feasible()(yield)
			return
		}
		low, high := r.extremes()
		var seen uint
		for _, g := range r.open {
			raw, sets := &g.raw, uint(0)
			for i, is := range [...]bool{
				raw.fixed[taints] == high.fixed[taints], raw.fixed[nodeAffinity] == high.fixed[nodeAffinity], raw.fixed[devices] == high.fixed[devices],
				raw.spread == low.spread, raw.spread == high.spread, raw.podAffinity == low.podAffinity, raw.podAffinity == high.podAffinity,
			} {
				sets |= uint(bit(is)) << i
			}
			// The weight of a pod in a spread score depends on how many domains have a feasible node.
			if (sets&^seen != 0 || r.rules.spread.countsGroups) && !yield(r.cluster.Slots()[g.sample]) {
				return
			}
			seen |= sets
		}
	}
}

func percent[T int32 | int64](raw, high T) int64 {
	if high == 0 {
		return 0
	}
	return maxScore * int64(raw) / int64(high)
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

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}
