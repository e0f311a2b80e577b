package core

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// victimPatience is how often a gang looks again while its victims are still there.
const victimPatience = 30 * time.Second

// gangWait is the state of a gang that has members waiting.
type gangWait struct {
	// notBefore is the end of a backoff.
	notBefore time.Time
	// confirming are the surplus members for which a live read is under way.
	confirming []*record

	// victims counts the pods that were evicted for the gang and are still there.
	victims    int
	victimsDue time.Time

	// blocked is since when the gang has found no room.
	blocked time.Time
	// reserveAt is when the starving gang next chooses the nodes to wait for.
	reserveAt time.Time

	// The gang is worth another try once the nodes that have been freed could
	// take shortfall more pods of these classes.
	classes   []*class.Class
	shortfall int
	freed     map[string]*freedRoom // by domain
}

func (g *gangState) awaitsVictims(now time.Time) bool {
	return g.victims > 0 && now.Before(g.victimsDue)
}

// await has a gang woken once a victim, and every other that it awaits, has gone.
func (gs *gangs) await(g *gangState, victim *cluster.Pod) {
	if !slices.Contains(gs.preemptors[victim], g) {
		gs.preemptors[victim] = append(gs.preemptors[victim], g)
		g.victims++
	}
}

// victimLeft wakes the gangs for which a pod was the last to go.
func (c *Core) victimLeft(p *cluster.Pod) {
	for _, g := range c.gangs.preemptors[p] {
		if g.victims--; g.victims == 0 {
			c.wakeGang(g)
		}
	}
	delete(c.gangs.preemptors, p)
}

// preemptForGang turns a transaction that needed victims into evictions and nominations.
func (c *Core) preemptForGang(ctx context.Context, b *bid, line *queue.Line, t *transaction, policy *evictions) {
	c.undo(ctx, t)
	g, against := b.gang, policy.holdAgainst()
	message := fmt.Sprintf("the gang's %d pods will fit once %d others are preempted", b.need, len(t.victims))
	for _, v := range t.victims {
		c.gangs.await(g, v.Pod)
	}
	g.victimsDue, g.blocked = b.began.Add(victimPatience), time.Time{}
	c.gangs.reviewBy(g.victimsDue)

	chosen := map[*record]*cluster.Node{}
	for _, p := range t.placed {
		chosen[p.record] = p.node
	}
	victims := c.condemn(slices.DeleteFunc(t.victims, c.isLeaving))
	for _, r := range b.members {
		node := chosen[r]
		if node == nil {
			c.withdrawAndTell(r, v1.PodReasonUnschedulable, message)
			continue
		}
		c.setAside(r, false)
		news := r.nominated() != node.Name || len(victims) > 0
		r.reserving = false
		c.nominate(r, node.Name, against)
		if c.account(r); news {
			d := c.tell(r, Scan, v1.PodReasonUnschedulable, message)
			d.Victims, victims = victims, nil
			c.outbox = append(c.outbox, d)
		}
	}
	for _, p := range t.placed {
		c.displace(p.node, g.priority)
	}
	c.queue.Sleep(line, queue.Block{Reason: v1.PodReasonUnschedulable, Message: message, Explained: b.began}, time.Time{})
}

// gangWaits puts a gang that has no room to sleep. shortage is set if it was not even tried.
func (c *Core) gangWaits(ctx context.Context, b *bid, line *queue.Line, shortage string) {
	g := b.gang
	block := queue.Block{
		Reason: v1.PodReasonUnschedulable, Message: shortage, Explained: b.began, Demand: b.mostDemand,
		ByRoom: true, ByRules: b.ruleRefused, ByShares: b.lead.MayPreempt,
		CouldUse: func(ctx context.Context, freed []*cluster.Node) bool { return c.gangCouldUse(ctx, g, freed) },
	}
	g.classes, g.shortfall, g.freed = b.classes(), 1, nil
	if shortage == "" && b.capacity < b.leads {
		g.classes, g.shortfall = []*class.Class{b.lead}, b.leads-b.capacity
		if block.ByShares && !c.couldEverHold(ctx, b) {
			block.OutsizedAt = c.cluster.Now()
		}
	}

	stale := line.Block.Reason != block.Reason || line.HasUntold() && b.began.Sub(line.Block.Explained) > messageLifetime
	if b.best == nil && shortage == "" && stale {
		// The count ruled the gang out, but only a real try says which nodes refuse it and why.
		b.best = c.transact(ctx, b, &transaction{approach: approach{scope: g.scope}}, nil, nil)
		c.undo(ctx, b.best)
	}
	switch t := b.best; {
	case shortage != "":
	case t == nil:
		block.Message, block.Explained = line.Block.Message, line.Block.Explained
	case t.err != nil:
		c.backOff(t.refused.record, t.refused.path, t.err)
		return
	case t.refused != nil && t.refused.overQuota != "":
		c.bar(line, c.quotaFull(t.refused))
		return
	case t.refused != nil && t.refused.overCap:
		c.bar(line, c.queueFull(line, nil))
		return
	default:
		block.Message = b.explain(t)
		block.ByClaims = t.refusedBy
	}

	if g.blocked.IsZero() {
		g.blocked = b.began
	}
	c.gangs.reviewBy(g.blocked.Add(c.Config.StarvationWait.Duration))
	c.keepOrReserve(ctx, b, block.Message)
	if !c.heedsAnyNode(g) {
		block.Smallest = smallestOf(g.classes)
	}
	c.waker.spend(c.Clock.Since(b.began))
	c.queue.Sleep(line, block, time.Time{})
}

// heedsAnyNode is for a gang with a reservation, which it would see as somebody else's, and for minResources.
func (c *Core) heedsAnyNode(g *gangState) bool {
	return g == c.gangs.starving || g.shortfall == 1 && g.group != nil && len(g.group.MinResources) > 0
}

func smallestOf(classes []*class.Class) cluster.Size {
	size := classes[0].Fit.Smallest()
	for _, cl := range classes[1:] {
		size = cluster.Size{CPU: min(size.CPU, cl.Fit.Smallest().CPU), Memory: min(size.Memory, cl.Fit.Smallest().Memory)}
	}
	return size
}

func (b *bid) classes() []*class.Class {
	var classes []*class.Class
	for _, r := range b.members {
		if !slices.Contains(classes, r.pending.Class) {
			classes = append(classes, r.pending.Class)
		}
	}
	return classes
}

func (b *bid) explain(t *transaction) string {
	g := b.gang
	if key := g.group.TopologyKey; key != "" && t.scope == nil {
		return fmt.Sprintf("no value of the node label %s has room for the gang's %d pods: the best has room for %d", key, b.need, b.capacity)
	}
	message := fmt.Sprintf("%d of the gang's %d pods fit", len(t.placed), b.need)
	if t.scope != nil {
		message += fmt.Sprintf(" in %s=%s", t.scope.Key, t.scope.Value)
	}
	return message + "; for the next, " + t.message
}

// couldEverHold reports whether the nodes would have room for a gang if they were empty.
func (c *Core) couldEverHold(ctx context.Context, b *bid) bool {
	r, _ := c.rankings.For(ctx, b.lead, b.gang.scope, b.began)
	room := map[string]int{}
	for n := range c.cluster.Nodes() {
		if count := b.lead.Fit.CountWhenEmpty(&n.Usage); count > 0 && r.Considers(n) {
			domain := b.gang.domainOf(n)
			if room[domain] += count; room[domain] >= b.leads {
				return true
			}
		}
	}
	return false
}

// domainOf is the same for all nodes unless the gang has a topology key.
func (g *gangState) domainOf(n *cluster.Node) string {
	if g.group == nil || g.group.TopologyKey == "" {
		return ""
	}
	return n.Object.Labels[g.group.TopologyKey]
}

// gangCouldUse reports whether enough has been freed for a gang to be tried again.
func (c *Core) gangCouldUse(ctx context.Context, g *gangState, freed []*cluster.Node) bool {
	if len(freed) > 0 && c.heedsAnyNode(g) {
		return true
	}
	enough := false
	for _, n := range freed {
		count := c.gangRoomOn(ctx, g, n)
		if count == 0 {
			continue
		}
		if g.freed == nil {
			g.freed = map[string]*freedRoom{}
		}
		domain := g.domainOf(n)
		if g.freed[domain] == nil {
			g.freed[domain] = &freedRoom{byNode: map[*cluster.Node]int{}}
		}
		room := g.freed[domain]
		room.set(n, count)
		enough = enough || room.pods >= g.shortfall && c.recount(ctx, g, room) >= g.shortfall
	}
	return enough
}

// freedRoom counts the members that the freed nodes of one domain could take.
type freedRoom struct {
	pods   int
	byNode map[*cluster.Node]int
}

func (f *freedRoom) set(n *cluster.Node, pods int) {
	f.pods += pods - f.byNode[n]
	if f.byNode[n] = pods; pods == 0 {
		delete(f.byNode, n)
	}
}

// recount takes off the room that other pods have taken since it was counted.
func (c *Core) recount(ctx context.Context, g *gangState, room *freedRoom) int {
	for n := range room.byNode {
		room.set(n, c.gangRoomOn(ctx, g, n))
	}
	return room.pods
}

func (c *Core) gangRoomOn(ctx context.Context, g *gangState, n *cluster.Node) (pods int) {
	if !n.Exists() || n.Outside || !g.scope.Has(n) {
		return 0
	}
	for _, cl := range g.classes {
		if cl.Fit.CountWhenEmpty(&n.Usage) == 0 {
			continue
		}
		if count := cl.Fit.Count(c.roomOn(n, cl.Priority, g.priority, cl.MayPreempt)); count > 0 && cl.Judge.FilterNode(ctx, n.Info) == nil {
			pods += count
		}
	}
	return pods
}

// endWait is for a gang that no longer waits for room.
func (c *Core) endWait(g *gangState) {
	g.blocked, g.classes, g.freed = time.Time{}, nil, nil
	c.stopReserving(g)
}
