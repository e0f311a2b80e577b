package core

import (
	"context"
	"iter"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// waker reads the cluster's log on behalf of the sleeping lines.
type waker struct {
	cursor cluster.Cursor
	// unlogged is the time of the last cause for waking that the log does not show.
	unlogged cluster.Cursor
	freed    []*cluster.Node
	// rooms remembers roomOn while the cluster does not change.
	rooms   map[roomKey]*cluster.Usage
	roomsAt cluster.Cursor
}

type roomKey struct {
	node     cluster.NodeID
	priority int32
	preempts bool
}

// wakeByLog wakes the lines that the changes since the last call could help.
func (c *Core) wakeByLog(ctx context.Context) {
	from := c.waker.cursor
	c.waker.cursor = c.cluster.Now()
	if sleepers, _ := c.queue.Sleepers(); sleepers == 0 {
		return
	}
	changes, ok := c.cluster.Since(from)
	if !ok {
		c.wakeAll(c.queue.Asleep())
		return
	}
	lines := c.queue.BlockedByRules()
	freed := c.freedBy(changes)
	if len(freed) > 0 {
		lines = c.queue.Asleep()
	}
	for line := range lines {
		if c.couldHelp(ctx, line, changes, freed) {
			c.wake(line, from)
		}
	}
}

// sleepIfBeaten sends a line back to sleep if others have taken the room that
// woke it. One freed slot may wake thousands of classes, and trying each would
// take a scan.
func (c *Core) sleepIfBeaten(ctx context.Context, line *queue.Line) bool {
	hope := line.Block.Hope
	line.Block.Hope = 0
	if hope <= c.waker.unlogged || len(line.Block.ByClaims) > 0 || line.HasUntold() {
		return false
	}
	if changes, ok := c.cluster.Since(hope); !ok || c.couldHelp(ctx, line, changes, c.freedBy(changes)) {
		return false
	}
	c.queue.Sleep(line, c.Clock.Now())
	return true
}

func (c *Core) freedBy(changes []cluster.Change) []*cluster.Node {
	freed := c.waker.freed[:0]
	for _, change := range changes {
		if change.Frees {
			freed = append(freed, c.cluster.Slots()[change.Node])
		}
	}
	c.waker.freed = freed
	return slices.Compact(freed)
}

func (c *Core) couldHelp(ctx context.Context, line *queue.Line, changes []cluster.Change, freed []*cluster.Node) bool {
	cl := line.Class
	if line.Block.ByRules && slices.ContainsFunc(changes, func(change cluster.Change) bool { return cl.MayLiftRule(change, c.cluster) }) {
		return true
	}
	if !line.Block.ByRoom {
		return false
	}
	// A pod that was promised a node looks at any change there, and preempts nowhere else.
	promised := line.Block.Promised
	return slices.ContainsFunc(freed, func(n *cluster.Node) bool {
		return n == promised || n.Exists() &&
			cl.Fit.On(c.roomOn(n, cl.Priority, cl.MayPreempt && promised == nil)) && cl.Judge.FilterNode(ctx, n.Info) == nil
	})
}

// roomOn returns a node's usage as a pod of some priority finds it: with the
// nominees that outrank it, and without the pods that it could evict.
func (c *Core) roomOn(n *cluster.Node, priority int32, preempts bool) *cluster.Usage {
	if !preempts && len(n.Nominees) == 0 {
		return &n.Usage
	}
	w := &c.waker
	if now := c.cluster.Now(); w.roomsAt != now {
		w.rooms, w.roomsAt = map[roomKey]*cluster.Usage{}, now
	}
	key := roomKey{n.ID, priority, preempts}
	if usage := w.rooms[key]; usage != nil {
		return usage
	}
	usage := &cluster.Usage{}
	usage.CopyFrom(&n.Usage)
	for _, p := range n.Nominees {
		if p.Outranks(priority) {
			usage.Add(p.Request)
		}
	}
	for _, p := range n.Pods {
		if preempts && p.Priority < priority {
			usage.Remove(p.Request)
		}
	}
	w.rooms[key] = usage
	return usage
}

func (c *Core) selectorsChanged() {
	c.retryAwaitingOwner()
	if len(c.Plugins.Profile.Spread.DefaultConstraints) > 0 {
		c.wakeAll(c.queue.BlockedByRules())
	}
}

func (c *Core) wakeAll(lines iter.Seq[*queue.Line]) {
	c.waker.unlogged = c.cluster.Now()
	for line := range lines {
		c.wake(line, 0)
	}
}

// wake ends a line's sleep. hope is where the log gives the cause, if it does.
func (c *Core) wake(line *queue.Line, hope cluster.Cursor) {
	line.Block.Hope = hope
	c.queue.Wake(line)
}
