package core

import (
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

const (
	// restFactor keeps failing attempts to reclaim to a fiftieth of the loop's time.
	restFactor = 50
	maxRest    = time.Minute
)

// wakeByLedger wakes the lines that a change in what the queues hold could help.
func (c *Core) wakeByLedger(now time.Time) {
	w := &c.waker
	relieved := w.reliefs != c.ledger.Reliefs
	if relieved {
		c.wakeByCap()
	}
	w.sharesMoved = w.sharesMoved || w.changes != c.ledger.Changes
	w.changes, w.reliefs = c.ledger.Changes, c.ledger.Reliefs

	if due := c.shareReviewTime(); due.IsZero() || now.Before(due) {
		return
	}
	for line := range c.queue.Asleep(queue.Shares) {
		if line.Block.OutsizedAt < w.nodesChanged && c.ledger.Claim(line.Share, line.Block.Demand) != nil {
			c.wake(line, 0)
		}
	}
	// Making room under a cap takes room on the nodes too, perhaps another queue's.
	if !relieved {
		c.wakeByCap()
	}
	w.sharesMoved, w.sharesReviewed, w.wasted = false, now, c.Clock.Since(now)
}

// noteNodeChange has the shares reviewed if a node has changed since a time. It
// may have no room, and yet hold pods that can be reclaimed.
func (c *Core) noteNodeChange(since cluster.Cursor) {
	if now := c.cluster.Now(); now != since {
		c.waker.nodesChanged, c.waker.sharesMoved = now, true
	}
}

func (c *Core) wakeByCap() {
	for line := range c.queue.Asleep(queue.Queues) {
		if c.capMayAllow(line) {
			c.wake(line, 0)
		}
	}
}

// capMayAllow reports whether a line that found its queue full now has room in it, or could make some.
func (c *Core) capMayAllow(line *queue.Line) bool {
	return line.Block.Reason == v1alpha1.ReasonQueueFull &&
		(c.ledger.Allows(line.Share, line.Block.Demand, nil) || line.Share.HoldsBelow(line.Priority))
}

// shareReviewTime is when to look whether a sleeping line may now evict, or zero.
func (c *Core) shareReviewTime() time.Time {
	w := &c.waker
	if !w.sharesMoved || c.queue.Sleepers(queue.Queues) == 0 && (!c.ledger.Contested() || c.queue.Sleepers(queue.Shares) == 0) {
		return time.Time{}
	}
	return w.sharesReviewed.Add(min(restFactor*w.wasted, maxRest))
}

// wakeQueue wakes the lines that a change to one Queue's spec concerns.
func (c *Core) wakeQueue(name string) {
	c.waker.unlogged = c.cluster.Now()
	for line := range c.queue.Asleep(queue.All) {
		if line.Share.Name == name {
			c.wake(line, 0)
		}
	}
}
