package core

import (
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

// settleGangs works out what follows from the changes to groups and members.
func (c *Core) settleGangs(now time.Time) {
	for _, g := range c.gangs.touched {
		c.settle(g, now)
		g.touched = false
	}
	clear(c.gangs.touched)
	c.gangs.touched = c.gangs.touched[:0]
}

func (c *Core) settle(g *gangState, now time.Time) {
	if len(g.members) == 0 {
		c.forgetQueue(g)
		if g.group == nil {
			delete(c.gangs.byKey, g.key)
		}
	}
	if g.movedQueue {
		g.movedQueue = false
		c.refile(g.members.UnsortedList())
	}
	priority := g.priority
	g.priority = c.priorityOf(g)
	c.settleStart(g, now)
	g.settleScope()

	was := g.settled
	g.settled = gangShape{group: g.group, line: g.lineKey(), scope: g.scope, need: g.need(), waiting: g.count[waiting]}
	fellShort := was.need == 0 && g.need() > 0
	if fellShort || was.line != g.settled.line || was.scope != g.scope || priority != g.priority {
		for r := range g.members {
			r.confirmed = r.confirmed && g.need() == 0
			if c.account(r); r.waits() {
				c.route(r)
			}
		}
	}
	if line := c.queue.Line(g.settled.line); line != nil && g.settled.changedFrom(was) {
		c.wake(line, 0)
	}
	if g.need() == 0 || g.count[waiting] == 0 {
		c.endWait(g)
	}
	c.publishGang(g)
}

// changedFrom ignores a new group that differs only in its status.
func (s gangShape) changedFrom(was gangShape) bool {
	if a, b := s.group, was.group; a != nil && b != nil && a.UID == b.UID && a.Invalid == b.Invalid &&
		a.TopologyKey == b.TopologyKey && cluster.SameResources(a.MinResources, b.MinResources) {
		was.group = a
	}
	return s != was
}

func (c *Core) priorityOf(g *gangState) int32 {
	if g.group != nil && g.group.Priority != nil {
		return *g.group.Priority
	}
	if g.group != nil {
		if priority, ok := c.gangs.priorities[g.group.PriorityClassName]; ok {
			return priority
		}
	}
	return g.membersPriority
}

func (c *Core) settleStart(g *gangState, now time.Time) {
	switch {
	case g.group == nil || g.ran() == 0:
		g.started = false
	case g.fresh:
		// Without a record, a gang that is found short may well have run for days.
		g.started = g.started || g.group.Started || !g.group.RecordsStart
	}
	g.fresh = false
	switch {
	case g.started || g.group == nil || g.count[bound] == 0:
		g.halfBound = time.Time{}
	case g.need() > 0:
		if g.halfBound.IsZero() {
			g.halfBound = now
		}
		c.gangs.reviewBy(g.halfBound.Add(c.Config.GangTimeout.Duration))
	}
}

// settleScope pins a gang to the domain where most of its placed members are.
func (g *gangState) settleScope() {
	if g.group == nil || g.group.TopologyKey == "" || g.holding() == 0 {
		g.scope = nil
		return
	}
	if g.scope != nil && g.scope.Key == g.group.TopologyKey {
		return
	}
	g.scope = nil
	members := map[string]int{}
	for r := range g.members {
		if !r.standing.holds() || !r.placed.Node.Exists() {
			continue
		}
		value, ok := r.placed.Node.Object.Labels[g.group.TopologyKey]
		if !ok {
			continue
		}
		members[value]++
		if best := g.scope; best == nil || members[value] > members[best.Value] || members[value] == members[best.Value] && value < best.Value {
			g.scope = &ranking.Scope{Key: g.group.TopologyKey, Value: value}
		}
	}
}
