package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
)

// reserveAgain is how often the starving gang chooses afresh which nodes to
// wait for, in case others are draining sooner.
const reserveAgain = 30 * time.Second

func (gs *gangs) reviewBy(t time.Time) { gs.reviewAt = earliest(gs.reviewAt, t) }

// reviewGangs deals with the waits that have run out.
func (c *Core) reviewGangs(now time.Time) {
	gs := &c.gangs
	if gs.reviewAt.IsZero() || now.Before(gs.reviewAt) {
		return
	}
	gs.reviewAt = time.Time{}
	due := func(t time.Time) bool {
		if now.Before(t) {
			gs.reviewBy(t)
		}
		return !now.Before(t)
	}
	var (
		oldest    *gangState
		halfBound []*gangState
	)
	for _, g := range gs.byKey {
		if !g.halfBound.IsZero() && g.need() > 0 && due(g.halfBound.Add(c.Config.GangTimeout.Duration)) {
			halfBound = append(halfBound, g)
		}
		if g.victims > 0 && !g.victimsDue.IsZero() && due(g.victimsDue) {
			g.victimsDue = time.Time{}
			c.wakeGang(g)
		}
		if g == gs.starving && due(g.reserveAt) {
			c.wakeGang(g)
		}
		if !g.blocked.IsZero() && due(g.blocked.Add(c.Config.StarvationWait.Duration)) && (oldest == nil || blockedLonger(g, oldest) < 0) {
			oldest = g
		}
	}
	if gs.starving == nil && oldest != nil {
		gs.starving, oldest.reserveAt = oldest, now
		c.wakeGang(oldest)
	}
	slices.SortFunc(halfBound, blockedLonger)
	for _, g := range halfBound {
		c.startOver(g, now)
	}
}

func blockedLonger(a, b *gangState) int {
	return cmp.Or(a.blocked.Compare(b.blocked), cmp.Compare(a.key.String(), b.key.String()))
}

// startOver evicts the bound members of a gang that could not be completed, if
// their controllers will make them again.
func (c *Core) startOver(g *gangState, now time.Time) {
	g.halfBound = now
	c.gangs.touch(g)
	members := slices.DeleteFunc(wholeGang(nil, g), func(m preempt.Candidate) bool { return metav1.GetControllerOfNoCopy(m.Pod.Object) == nil })
	if len(members) == 0 {
		return
	}
	message := fmt.Sprintf("only %d of the gang's %d pods could be bound in %s, so it starts over", g.count[bound], g.group.MinMember, c.Config.GangTimeout.Duration)
	victims := c.condemn(members)
	c.outbox = append(c.outbox, Decision{Pod: victims[0], Reason: ReasonGangTimeout, Message: message, Victims: victims})
}

// keepOrReserve settles the promises to a gang that still has no room. It keeps
// its nominations only while their room is being freed. After that, the starving
// gang reserves nodes as they drain: a reservation would not keep the victims out.
func (c *Core) keepOrReserve(ctx context.Context, b *bid, message string) {
	g := b.gang
	freeing := false
	for _, r := range b.members {
		if r.nominated() == "" {
			continue
		}
		for _, p := range r.nominee.Node.Pods {
			if isPreempted(p) {
				freeing = true
				c.gangs.await(g, p)
			}
		}
	}
	if g == c.gangs.starving && !b.began.Before(g.reserveAt) {
		if !freeing {
			c.reserve(ctx, b, message)
			return
		}
		c.reserveLater(g, b.began)
	}
	for _, r := range b.members {
		if c.setAside(r, false); !r.reserving && !freeing {
			c.withdrawAndTell(r, v1.PodReasonUnschedulable, message)
		}
	}
}

func (c *Core) reserve(ctx context.Context, b *bid, message string) {
	g := b.gang
	t := c.tryDomains(ctx, b, &preempt.Chooser{}, draining{c, g})
	if t != nil {
		c.undo(ctx, t)
	}
	for _, r := range b.members {
		c.withdrawAndTell(r, v1.PodReasonUnschedulable, message)
	}
	if t == nil {
		// It could never fit, so it holds nothing back, and the next gang gets its chance.
		g.blocked = b.began
		c.stopReserving(g)
		return
	}
	for _, p := range t.placed {
		p.reserving = true
		c.nominate(p.record, p.node.Name, g.priority)
	}
	c.reserveLater(g, b.began)
}

func (c *Core) reserveLater(g *gangState, now time.Time) {
	g.reserveAt = now.Add(reserveAgain)
	c.gangs.reviewBy(g.reserveAt)
}

func (c *Core) stopReserving(g *gangState) {
	if c.gangs.starving != g {
		return
	}
	c.gangs.starving = nil
	c.gangs.reviewBy(c.Clock.Now())
	for r := range g.members {
		if r.reserving {
			c.withdraw(r)
		}
	}
}
