package core

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// Next returns one decision, or false if there is nothing to do before the next
// event or the Deadline. Pods that can be placed come before news for those that wait.
func (c *Core) Next(ctx context.Context) (Decision, bool) {
	for len(c.outbox) == 0 {
		now := c.Clock.Now()
		if c.catchUp(ctx, now); len(c.outbox) > 0 {
			break
		}
		line := c.queue.Next(now)
		if line == nil {
			c.dropIdle(now)
			return c.tellNext()
		}
		if !c.sleepIfBeaten(ctx, line) {
			c.take(ctx, line, now)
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

// catchUp does the work that events put off, so that a burst of them causes it once.
func (c *Core) catchUp(ctx context.Context, now time.Time) {
	c.refileIfAsked()
	c.reclassifyByLabels(ctx)
	c.lookUpOwners(ctx)
	c.settleGangs(now)
	c.reviewGangs(now)
	c.wakeByLog(ctx)
	c.wakeByLedger(now)
	c.publishQueues(now)
}

// take gives a line its turn. Afterwards it has lost a pod, or is no longer active.
func (c *Core) take(ctx context.Context, line *queue.Line, now time.Time) {
	if line.Gang != nil {
		c.takeGang(ctx, c.gangs.byKey[*line.Gang], line, now)
		return
	}
	prefetch.Pod(line.First().Object)
	r := c.pods[line.First().Object.UID]
	if c.barredByQueue(line, r.gang != nil) {
		return
	}
	c.setAside(r, true)
	a := &c.lone
	*a = c.newAttempt(r, line.Scope, now)
	defer func() { *a = attempt{} }()
	node, err := c.findNode(ctx, a)
	switch {
	case err != nil:
		c.backOff(r, a.path, err)
	case node != nil:
		c.assume(a, node)
		c.commit(a)
	default:
		c.wait(ctx, a)
	}
}

func (c *Core) dropIdle(now time.Time) {
	before := now.Add(-c.Config.RankingIdleTime.Duration)
	c.rankings.DropIdle(before)
	c.classes.DropIdle(before)
}
