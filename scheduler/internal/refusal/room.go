package refusal

import (
	"cmp"
	"context"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// room is the hint for freed nodes. It adds up how many pods they could take in
// each domain, and holds the unit back until that reaches the shortfall.
type room struct {
	classes   []*class.Class
	shortfall int
	// anyNode is set for minResources, to which a node that fits no member may still add.
	anyNode bool
	// whenEmpty counts a node without its pods, and preempts without those of a lower priority.
	whenEmpty, preempts bool
	claimant            reservation.Claimant
	unit                *workload.Unit
	useless             nodeset.Set

	domains map[string]*freedDomain
}

type freedDomain struct {
	nodes []*cluster.Node
	// atMost may count a node twice, or room that has been taken since.
	atMost int
}

func newRoom(s *placement.Search, o *placement.Obstacles) room {
	r := room{shortfall: 1, anyNode: o.Remainder, preempts: s.Unit.MayPreempt, claimant: s.Claimant, unit: s.Unit, useless: o.Useless}
	if o.Lead != nil {
		r.classes, r.shortfall = []*class.Class{o.Lead}, o.Shortfall
		return r
	}
	for _, set := range s.Unit.Sets {
		if set.Class.Refusal == nil {
			r.classes = append(r.classes, set.Class)
		}
	}
	return r
}

// grows takes in freed nodes, and reports whether that makes enough.
func (r *room) grows(ctx context.Context, s *state.State, news *News, nodes []*cluster.Node) (enough bool) {
	for _, n := range nodes {
		if slices.Contains(news.changed, n) {
			r.useless.Put(n.ID, false)
		}
		pods := r.on(ctx, s, news, n)
		if pods == 0 {
			continue
		}
		value := n.Object.Labels[r.unit.TopologyKey]
		if r.domains == nil {
			r.domains = map[string]*freedDomain{}
		}
		d := r.domains[value]
		if d == nil {
			d = &freedDomain{}
			r.domains[value] = d
		}
		d.nodes, d.atMost = append(d.nodes, n), d.atMost+pods
		enough = enough || d.atMost >= r.shortfall && (r.shortfall == 1 || r.recount(ctx, s, d) >= r.shortfall)
	}
	return enough
}

func (r *room) suffices(ctx context.Context, s *state.State) bool {
	for _, d := range r.domains {
		if d.atMost >= r.shortfall && r.recount(ctx, s, d) >= r.shortfall {
			return true
		}
	}
	return false
}

func (r *room) recount(ctx context.Context, s *state.State, d *freedDomain) int {
	slices.SortFunc(d.nodes, func(a, b *cluster.Node) int { return cmp.Compare(a.ID, b.ID) })
	d.atMost = 0
	d.nodes = slices.DeleteFunc(slices.Compact(d.nodes), func(n *cluster.Node) bool {
		pods := r.on(ctx, s, &News{}, n)
		d.atMost += pods
		return pods == 0
	})
	return d.atMost
}

// on returns how many of the unit's pods a node could take, or more.
func (r *room) on(ctx context.Context, s *state.State, news *News, n *cluster.Node) (pods int) {
	if !n.Exists() || n.Outside || !s.Quota.Queue(r.unit.Queue).Admits(n.ID) {
		return 0
	}
	if r.anyNode {
		return r.shortfall
	}
	for _, c := range r.classes {
		count := c.CapacityWhenEmpty(n)
		if count == 0 || r.useless.Has(n.ID) || !ranking.Scope(r.unit.Domain).Has(n) {
			continue
		}
		if !r.whenEmpty {
			count = c.Capacity(n, r.usageOn(s, news, n))
		}
		if count > 0 && c.Plugins.FilterNode(ctx, n.Info) == nil {
			pods += count
		}
	}
	return pods
}

type usageKey struct {
	node     cluster.NodeID
	priority int32
}

// usageOn returns a node's usage as the unit finds it: with the nominees that it
// heeds, and without the pods that its priority could evict. Many units share one answer.
func (r *room) usageOn(s *state.State, news *News, n *cluster.Node) *cluster.Usage {
	usage := &n.Usage
	if r.preempts {
		key := usageKey{n.ID, r.unit.Priority}
		if news.usages[key] == nil {
			if news.usages == nil {
				news.usages = map[usageKey]*cluster.Usage{}
			}
			news.usages[key] = usageAbove(s, n, key.priority)
		}
		usage = news.usages[key]
	}
	nominees := r.claimant.Heeds(nil, n)
	if len(nominees) == 0 {
		return usage
	}
	with := &cluster.Usage{}
	with.CopyFrom(usage)
	for _, p := range nominees {
		with.AddNominee(p.Request)
	}
	return with
}

func usageAbove(s *state.State, n *cluster.Node, priority int32) *cluster.Usage {
	usage := &cluster.Usage{}
	usage.CopyFrom(&n.Usage)
	for _, p := range n.Pods {
		if s.PodOf(p).Priority() < priority {
			usage.Remove(p.Request)
		}
	}
	return usage
}
