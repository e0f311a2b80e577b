package core

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// StepDown makes a leader's core a standby's. It forgets the decisions that Next
// has not returned, what it told pods and the Board, the victims that are not
// evicted yet, and its own nominations. A placement that Next has returned keeps
// its room, as ever, until the pod is seen bound or gone, or BindFailed is called.
func (c *Core) StepDown(ctx context.Context) {
	for _, d := range c.outbox {
		if d.Claims != nil {
			d.Claims.Forget(ctx, d.Node)
		}
		if d.Node != "" {
			c.unplace(ctx, d)
		}
	}
	c.outbox = nil

	for _, g := range c.gangs.byKey {
		c.endWait(g)
		g.halfBound, g.fresh, g.published = time.Time{}, true, verdict.Gang{}
		c.gangs.touch(g)
	}
	for _, r := range c.pods {
		if r.placed != nil && r.object.DeletionTimestamp == nil {
			r.placed.Preempted = false
			c.victimLeft(r.placed)
		}
		if r.pending != nil {
			r.pending.Told, r.pending.Cause = "", ""
		}
		if r.waits() {
			c.withdraw(r)
			c.adoptNomination(r)
			c.reclassify(ctx, r)
		}
		c.account(r)
	}
	c.wakeAll(queue.All)
	c.ledger.Changes++ // so that the queues' verdicts are published again
}
