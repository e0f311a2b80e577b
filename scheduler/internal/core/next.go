package core

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// ownerPatience is how long a pod waits for its owner to reach the cache.
const ownerPatience = 5 * time.Second

// Next returns one decision, or false if there is nothing to do before the next
// event or the Deadline. Pods that can be placed come before news for those that wait.
func (c *Core) Next(ctx context.Context) (Decision, bool) {
	now := c.Clock.Now()
	c.reclassifyByLabels(ctx)
	for len(c.outbox) == 0 {
		c.wakeByLog(ctx)
		line := c.queue.Next(now)
		if line == nil {
			c.dropIdle(now)
			return c.tellNext()
		}
		c.classes.Refresh(line.Class)
		if !c.awaitOwner(ctx, line, now) && !c.sleepIfBeaten(ctx, line) {
			c.attempt(ctx, line, now)
		}
	}
	d := c.outbox[0]
	c.outbox[0] = Decision{}
	if len(c.outbox) == 1 {
		c.outbox = c.outbox[:0] // keeps the memory
	} else {
		c.outbox = c.outbox[1:]
	}
	return d, true
}

// awaitOwner delays a line whose pods may have overtaken their owner's watch.
// Without the owner they would not be spread.
func (c *Core) awaitOwner(ctx context.Context, line *queue.Line, now time.Time) bool {
	cl := line.Class
	if !cl.OwnerMissing || c.Errands == nil {
		return false
	}
	if cl.OwnerDeadline.IsZero() {
		cl.OwnerDeadline = now.Add(ownerPatience)
		c.Errands.LookUpOwner(ctx, cl)
	}
	if !now.Before(cl.OwnerDeadline) {
		return false
	}
	c.queue.Delay(line, cl.OwnerDeadline)
	c.awaitingOwner = append(c.awaitingOwner, line)
	return true
}

// OwnerAbsent ends a class's wait for its owner.
func (c *Core) OwnerAbsent(cl *class.Class) {
	cl.OwnerDeadline = c.Clock.Now()
	c.retryAwaitingOwner()
}

func (c *Core) retryAwaitingOwner() {
	for _, line := range c.awaitingOwner {
		if !line.Asleep() {
			c.queue.Activate(line)
		}
	}
	c.awaitingOwner = nil
}

func (c *Core) dropIdle(now time.Time) {
	before := now.Add(-c.Config.RankingIdleTime.Duration)
	c.rankings.DropIdle(before)
	c.classes.DropIdle(before)
}
