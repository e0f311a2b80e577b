package core

import (
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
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

	// changes and reliefs are the ledger's, as last seen.
	changes, reliefs uint64
	// nodesChanged is the time of the last change to a node itself.
	nodesChanged cluster.Cursor
	// sharesMoved is set if what may be reclaimed has changed since sharesReviewed.
	sharesMoved    bool
	sharesReviewed time.Time
	// wasted is the time that attempts have failed in since then.
	wasted time.Duration
}

// overlook passes over changes that were made for a what-if. Two waiting gangs
// would otherwise wake each other for ever.
func (w *waker) overlook(c *Core) {
	w.cursor, w.changes, w.reliefs = c.cluster.Now(), c.ledger.Changes, c.ledger.Reliefs
}

func (w *waker) spend(d time.Duration) { w.wasted += d }

type roomKey struct {
	node          cluster.NodeID
	own, priority int32
	preempts      bool
}

// wakeByLog wakes the lines that the changes since the last call could help.
func (c *Core) wakeByLog(ctx context.Context) {
	from := c.waker.cursor
	c.waker.cursor = c.cluster.Now()
	if c.queue.Sleepers(queue.All) == 0 {
		return
	}
	changes, ok := c.cluster.Since(from)
	if !ok {
		c.wakeAll(queue.All)
		return
	}
	for line := range c.queue.Asleep(queue.Rules) {
		if c.mayLiftRule(line, changes) {
			c.wake(line, from)
		}
	}
	freed := c.freedBy(changes)
	if len(freed) == 0 {
		return
	}
	for line := range c.queue.AsleepForRoom(largest(freed)) {
		if c.couldUse(ctx, line, freed) {
			c.wake(line, from)
		}
	}
}

func largest(nodes []*cluster.Node) (size cluster.Size) {
	for _, n := range nodes {
		if n.Exists() && !n.Outside {
			size = cluster.Size{CPU: max(size.CPU, n.Usage.CPU.Allocatable), Memory: max(size.Memory, n.Usage.Memory.Allocatable)}
		}
	}
	return size
}

// sleepIfBeaten sends a line back to sleep if others have taken the room that
// woke it. One freed slot may wake thousands of classes, and trying each would
// take a scan.
func (c *Core) sleepIfBeaten(ctx context.Context, line *queue.Line) bool {
	hope := line.Block.Hope
	line.Block.Hope = 0
	if hope <= c.waker.unlogged || len(line.Block.ByClaims) > 0 || line.HasUntold() || c.capMayAllow(line) {
		return false
	}
	if changes, ok := c.cluster.Since(hope); !ok || c.couldHelp(ctx, line, changes) {
		return false
	}
	// While it was awake the line may have missed a review of the shares.
	c.waker.sharesMoved = c.waker.sharesMoved || line.Block.ByShares
	c.queue.Sleep(line, line.Block, time.Time{})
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

func (c *Core) couldHelp(ctx context.Context, line *queue.Line, changes []cluster.Change) bool {
	return line.Block.ByRules && c.mayLiftRule(line, changes) || line.Block.ByRoom && c.couldUse(ctx, line, c.freedBy(changes))
}

func (c *Core) couldUse(ctx context.Context, line *queue.Line, freed []*cluster.Node) bool {
	if line.Gang != nil {
		return line.Block.CouldUse(ctx, freed)
	}
	cl := line.Class
	// A pod that was promised a node looks at any change there, and preempts nowhere else.
	promised := line.Block.Promised
	return slices.ContainsFunc(freed, func(n *cluster.Node) bool {
		return n == promised || n.Exists() && !n.Outside && line.Scope.Has(n) &&
			cl.Fit.On(c.roomOn(n, cl.Priority, line.Priority, cl.MayPreempt && promised == nil)) && cl.Judge.FilterNode(ctx, n.Info) == nil
	})
}

func (c *Core) mayLiftRule(line *queue.Line, changes []cluster.Change) bool {
	classes := []*class.Class{line.Class}
	if line.Gang != nil {
		classes = c.gangs.byKey[*line.Gang].classes
	}
	return slices.ContainsFunc(classes, func(cl *class.Class) bool {
		return slices.ContainsFunc(changes, func(change cluster.Change) bool { return cl.MayLiftRule(change, c.cluster) })
	})
}

// roomOn returns a node's usage as a pod finds it: with the nominees that outrank
// its own priority, and without the pods that its line's priority could evict.
func (c *Core) roomOn(n *cluster.Node, own, priority int32, preempts bool) *cluster.Usage {
	if !preempts && len(n.Nominees) == 0 {
		return &n.Usage
	}
	w := &c.waker
	if now := c.cluster.Now(); w.roomsAt != now {
		w.rooms, w.roomsAt = map[roomKey]*cluster.Usage{}, now
	}
	key := roomKey{n.ID, own, priority, preempts}
	if usage := w.rooms[key]; usage != nil {
		return usage
	}
	usage := &cluster.Usage{}
	usage.CopyFrom(&n.Usage)
	for _, p := range n.Nominees {
		if p.Outranks(own) {
			usage.AddNominee(p.Request)
		}
	}
	for _, p := range n.Pods {
		if preempts && c.recordOf(p).priority(p.Priority) < priority {
			usage.Remove(p.Request)
		}
	}
	w.rooms[key] = usage
	return usage
}

func (c *Core) wakeAll(cause queue.Cause) {
	c.waker.unlogged = c.cluster.Now()
	for line := range c.queue.Asleep(cause) {
		c.wake(line, 0)
	}
}

// wake ends a line's sleep. hope is where the log gives the cause, if it does.
func (c *Core) wake(line *queue.Line, hope cluster.Cursor) {
	line.Block.Hope = hope
	c.queue.Wake(line)
}
