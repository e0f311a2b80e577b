package cycle

import (
	"context"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
)

// Follow is for a standby, which never calls Next. It keeps the work that events put
// off from piling up, and reports whether a later call will have more to drop.
func (c *Cycle) Follow(ctx context.Context) (again bool) {
	now := c.State.Clock.Now()
	c.CatchUp(ctx, now)
	c.dropIdle(now)
	return !c.State.Classes.IdleSince().IsZero()
}

// TakeOver starts a term as the leader, with the reservations that are on record.
func (c *Cycle) TakeOver(ctx context.Context, records []*v1alpha1.Reservation) {
	c.State.TakeOver(records)
	now := c.State.Clock.Now()
	c.CatchUp(ctx, now)
	c.publisher.PublishAll(now)
}

// StepDown ends a term. Every Bind and Provision that was handed over must have had its outcome reported.
func (c *Cycle) StepDown(ctx context.Context) {
	for d := c.outbox.Take(); d != nil; d = c.outbox.Take() {
		switch d := d.(type) {
		case decision.Bind:
			if d.Claims != nil {
				d.Claims.Forget(ctx, d.Node)
			}
			if p := c.State.Pod(d.Pod.UID); p != nil {
				c.State.Unassume(ctx, p)
			}
		case decision.Provision:
			d.Claims.Forget(ctx, d.Node)
		}
	}
	c.State.StepDown(ctx)
	now := c.State.Clock.Now()
	c.CatchUp(ctx, now)
	c.backlog.Reset(now)
}
