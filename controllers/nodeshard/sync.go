package nodeshard

import (
	"cmp"
	"maps"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/shard/assign"
)

// reviewGap keeps stays that end one after another from causing a sync each.
const reviewGap = time.Second

// planner is what one sync leaves for the next, and for the reports.
type planner struct {
	// seen are the shards as last looked at, and objects as last planned for.
	seen, objects map[string]planned
	budget        budget
	short         map[string]assign.Shortfall
	// reviewAt is when a move that was held back may be made, or zero.
	reviewAt time.Time
}

// planned is one version of a NodeShard's spec.
type planned struct {
	shard.Object
	asks    assign.Shard
	invalid error
}

// syncIfDue returns when the next sync is due, or zero.
func (t *tracker) syncIfDue() time.Time {
	b, p := t.books, &t.planner
	edited := t.readShards()

	b.mu.Lock()
	defer b.mu.Unlock()
	if edited {
		b.edited()
	}
	due := t.syncDue()
	if now := t.clock.Now(); !due.IsZero() && !now.Before(due) {
		t.sync(now)
		t.metrics.syncs.Inc()
		t.metrics.syncSeconds.Observe(t.clock.Since(now).Seconds())
		return p.reviewAt
	}
	return due
}

func (t *tracker) syncDue() time.Time {
	return instant.Earliest(t.books.edits.due(), t.books.load.due(), t.planner.reviewAt)
}

// readShards reports whether any spec has changed since it was last called.
func (t *tracker) readShards() (edited bool) {
	p := &t.planner
	seen := map[string]planned{}
	for _, obj := range t.Shards.Objects() {
		if was, ok := p.seen[obj.Name]; ok && was.UID == obj.UID && was.Generation == obj.Generation {
			seen[obj.Name] = was
			continue
		}
		asks, err := assign.ShardOf(obj.NodeShard)
		err = cmp.Or(obj.Unreadable, err)
		if asks.Frozen = err != nil; p.seen != nil {
			asks.Changed = t.clock.Now()
		}
		seen[obj.Name], edited = planned{obj, asks, err}, true
	}
	edited = edited || p.seen == nil || len(seen) != len(p.seen)
	p.seen = seen
	return edited
}

// sync plans for the whole cluster, and gives each node that has to move its goal.
func (t *tracker) sync(now time.Time) {
	b, p := t.books, &t.planner
	b.edits.reset()
	b.load.reset()
	b.relabelled = true
	p.objects, b.shards = maps.Clone(p.seen), nil
	for _, s := range p.objects {
		b.shards = append(b.shards, s.asks)
	}
	nodes := make([]*assign.Node, 0, len(b.nodes))
	for _, n := range b.nodes {
		// With no shard left, a label that somebody else has set is none of our business.
		if n.object != nil && (len(b.shards) > 0 || hasRecord(n.object) || n.goal != nil) {
			nodes = append(nodes, &n.Node)
		}
	}

	plan := assign.Assign(b.shards, nodes, assign.Rules{
		Now: now, Hysteresis: b.hysteresis, MinimumStay: t.Config.MinimumStay.Duration,
		Allowance: p.budget.left(now, int(*t.Config.MovesPerMinute)),
	})
	p.budget.spend(now, plan.Spent)
	p.short, p.reviewAt = plan.Short, plan.Review
	if plan.Capped {
		p.reviewAt = instant.Earliest(p.reviewAt, p.budget.refill())
	}
	if soonest := now.Add(reviewGap); !p.reviewAt.IsZero() && p.reviewAt.Before(soonest) {
		p.reviewAt = soonest
	}

	for _, move := range plan.Moves {
		n := b.nodes[move.Node]
		b.aim(n, &goal{from: p.owner(n.label()), to: p.owner(move.To), cause: move.Cause, since: now})
	}
	for _, planned := range nodes {
		n := b.nodes[planned.Name]
		if to := p.owner(n.Owner); !n.restsWith(to) {
			b.aim(n, &goal{from: p.owner(n.label()), to: to, cause: n.cause(), since: cmp.Or(n.Since, now)})
		}
	}
}

func (p *planner) owner(name string) shard.Owner {
	o := shard.Owner{Shard: name}
	if s, ok := p.objects[name]; ok {
		o.Scheduler = s.Spec.SchedulerName
	}
	return o
}

// edit is the cause of a move that no plan asked for: the node's label was set
// by hand, or its shard has another scheduler.
const edit assign.Cause = "edit"

// cause says why a node is not at rest, if the latest plan does not move it.
func (n *node) cause() assign.Cause {
	switch {
	case n.goal != nil:
		return n.goal.cause
	case n.record.Move != nil && causes[assign.Cause(n.record.Move.Cause)] != "":
		return assign.Cause(n.record.Move.Cause)
	default:
		return edit
	}
}

// causes are the words of the events.
var causes = map[assign.Cause]string{
	assign.Unowned:     "it had no owner",
	assign.Deleted:     "its shard was deleted",
	assign.Selector:    "it does not match its shard's nodeSelector",
	assign.Maximum:     "its shard was above maxNodes",
	assign.Minimum:     "it is needed to meet minNodes",
	assign.Utilization: "the nodes' utilization has changed",
	assign.Priority:    "a shard with a higher priority asks for it",
	edit:               "its label or its shard was edited",
}
