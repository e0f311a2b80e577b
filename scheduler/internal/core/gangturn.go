package core

import (
	"context"
	"fmt"
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// reconfirmPause is the wait before a gang's minimum is read again.
const reconfirmPause = time.Second

// takeGang gives a gang's line its turn.
func (c *Core) takeGang(ctx context.Context, g *gangState, line *queue.Line, now time.Time) {
	c.gangs.touch(g) // for its verdict
	need, have := g.need(), len(line.Pods())
	switch {
	case now.Before(g.notBefore):
		c.queue.Delay(line, g.notBefore)
	case g.group == nil:
		c.bar(line, queue.Block{Reason: v1alpha1.ReasonPodGroupNotFound, Message: g.key.String() + " does not exist"})
	case g.group.Invalid != "":
		c.bar(line, queue.Block{Reason: v1alpha1.ReasonPodGroupInvalid, Message: g.key.String() + ": " + g.group.Invalid})
	case need == 0:
		c.confirmSurplus(ctx, g, line)
	case c.barredByQueue(line, g.started):
	case have < need:
		c.bar(line, queue.Block{Reason: v1alpha1.ReasonGangIncomplete, Message: g.incomplete()})
	case g.awaitsVictims(now):
		c.queue.Sleep(line, line.Block, time.Time{})
		c.gangs.reviewBy(g.victimsDue)
	default:
		c.startGang(ctx, g, line, now)
	}
}

func (g *gangState) incomplete() string {
	minimum := g.group.MinMember
	message := fmt.Sprintf("the gang has %d of the %d pods that it needs", minimum-g.need()+g.count[waiting], minimum)
	if n := g.count[gated]; n > 0 {
		message += fmt.Sprintf(", and %d more are gated", n)
	}
	return message
}

// confirmSurplus lets the members above the minimum go singly, once a live read
// shows that the minimum was not raised just before they were created.
func (c *Core) confirmSurplus(ctx context.Context, g *gangState, line *queue.Line) {
	if g.confirming != nil {
		c.queue.Sleep(line, queue.Block{}, time.Time{})
		return
	}
	for _, p := range line.Pods() {
		g.confirming = append(g.confirming, c.pods[p.Object.UID])
	}
	if c.Errands == nil {
		c.GroupConfirmed(g.key, g.group.MinMember, nil)
		return
	}
	c.Errands.ConfirmGroup(ctx, g.key, g.workload)
	c.queue.Sleep(line, queue.Block{}, time.Time{})
}

// GroupConfirmed takes the answer to ConfirmGroup.
func (c *Core) GroupConfirmed(key gang.Key, minimum int, err error) {
	g := c.gangs.byKey[key]
	if g == nil {
		return
	}
	batch := g.confirming
	g.confirming = nil
	if err != nil || g.group == nil || minimum > g.group.MinMember {
		g.notBefore = c.Clock.Now().Add(reconfirmPause)
	} else if g.need() == 0 {
		for _, r := range batch {
			if r.gang == g && r.waits() {
				r.confirmed = true
				c.route(r)
			}
		}
	}
	c.wakeGang(g)
}

func (c *Core) wakeGang(g *gangState) {
	if line := c.queue.Line(g.lineKey()); line != nil {
		c.wake(line, 0)
	}
}
