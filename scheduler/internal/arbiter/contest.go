package arbiter

import (
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

const (
	// offerTime is how long room is left to another scheduler. kube-scheduler backs off for up to 10 s.
	offerTime = 15 * time.Second
	// passOverTime is how long no more is left to the pods that it did not bind there.
	passOverTime = 5 * time.Minute
	// maxBlindOffers is how many nodes are left to one pod where no review will say which it takes.
	maxBlindOffers = 4
)

// offer is room that is left to another scheduler, which may bind any of its pods there.
type offer struct {
	held *reservation.Reservation
	to   *rival
	// takers are all groups that seem to fit.
	takers []*group
}

// Contest is room that a rival should get before a unit.
type Contest struct {
	node   *cluster.Node
	rival  *rival
	takers []*group
}

// Contests returns the nodes on which a unit, whose transaction is open, would take the last room of a rival that goes first.
func (a *Arbiter) Contests(ctx context.Context, u *workload.Unit, assignments []state.Assignment, now time.Time) (contests []Contest) {
	if a == nil || len(a.rivals) == 0 {
		return nil
	}
	a.sortIntoGroups(ctx)
	taken := map[*cluster.Node][]*cluster.Request{}
	for _, as := range assignments {
		// Reviews keep a rival out of the room that was promised, unless its priority is higher.
		if _, promised := a.state.Reservations.OfPod(as.Pod); a.state.GivesWay || promised == nil || promised.Node != as.Node.Name {
			taken[as.Node] = append(taken[as.Node], as.Request)
		}
	}
	for _, as := range assignments {
		if requests := taken[as.Node]; requests != nil {
			delete(taken, as.Node)
			if c := a.contestOn(ctx, as.Node, u, requests, now); c.rival != nil {
				contests = append(contests, c)
			}
		}
	}
	return contests
}

func (a *Arbiter) contestOn(ctx context.Context, n *cluster.Node, u *workload.Unit, taken []*cluster.Request, now time.Time) Contest {
	c := Contest{node: n}
	usage := a.usageOn(n, func(held *reservation.Reservation) bool { return held.Kind.Foreign() })
	for _, g := range a.groups {
		a.state.Classes.Refresh(g.class)
		if !now.Before(g.passedOverUntil) && !g.class.Fit.On(usage) {
			c.takers = append(c.takers, g)
		}
	}
	for _, request := range taken {
		usage.Remove(request)
	}
	c.takers = slices.DeleteFunc(c.takers, func(g *group) bool {
		return !g.class.Fit.On(usage) || g.class.Plugins.FilterNode(ctx, n.Info) != nil
	})
	for _, g := range c.takers {
		r := a.nextOf(g, n)
		if r != nil && (a.state.GivesWay || r.precedes(u.OwnPriority, u.Members[0].Age())) && (c.rival == nil || r.precedes(c.rival.OwnPriority(), c.rival.turn)) {
			c.rival = r
		}
	}
	return c
}

func (r *rival) precedes(priority int32, age workload.Age) bool {
	return r.OwnPriority() > priority || r.OwnPriority() == priority && r.turn.Older(age)
}

// nextOf returns the first of a group that has no room yet. A pod holds no more than it could take by running, but for a few blind offers.
func (a *Arbiter) nextOf(g *group, n *cluster.Node) (next *rival) {
	for _, r := range g.rivals {
		switch held, _ := a.state.Reservations.OfPod(&r.Pod.Pod); {
		case held != nil:
		case r.offers == 0:
			return r
		case next == nil && a.state.GivesWay && r.offers < maxBlindOffers && !a.hasOffer(r, n):
			next = r
		}
	}
	return next
}

func (a *Arbiter) hasOffer(r *rival, n *cluster.Node) bool {
	return slices.ContainsFunc(n.Nominees, func(p *cluster.Pod) bool { return a.state.Reservations.Of(p).Owner.Pod == &r.Pod.Pod })
}

// Yield leaves contested room to the rivals for a while. No transaction may be open.
func (a *Arbiter) Yield(contests []Contest, now time.Time) {
	kind, limit := reservation.ForeignNomination, 1
	if a.state.GivesWay {
		kind, limit = reservation.ForeignBinding, maxBlindOffers
	}
	for _, c := range contests {
		if r := c.rival; r.offers < limit {
			r.offers++
			held := a.state.Hold(kind, &r.Pod.Pod, &reservation.Room{Node: c.node.Name, Like: r.Object}, now.Add(offerTime))
			a.offers = append(a.offers, offer{held, r, c.takers})
		}
	}
}

// swapTurns is for a rival that takes room which was left to an older one. Its scheduler has an
// order of its own, and one old pod that it keeps passing over would otherwise win it every slot.
func (a *Arbiter) swapTurns(ctx context.Context, taker *rival, node string) {
	i := slices.IndexFunc(a.offers, func(o offer) bool { return o.held.Rooms[0].Node == node })
	if i < 0 {
		return
	}
	a.sortIntoGroups(ctx)
	to := a.offers[i].to
	if slices.Contains(a.offers[i].takers, taker.group) && to.OwnPriority() == taker.OwnPriority() && to.turn.Older(taker.turn) {
		to.turn, taker.turn = taker.turn, to.turn
		slices.SortFunc(to.group.rivals, byTurn)
		slices.SortFunc(taker.group.rivals, byTurn)
	}
}

// withdrawOffers ends those to a rival that no longer needs them, and those on the node that it has taken.
func (a *Arbiter) withdrawOffers(r *rival, node string) {
	a.offers = slices.DeleteFunc(a.offers, func(o offer) bool {
		ends := o.to == r || o.held.Rooms[0].Node == node
		if ends {
			o.to.offers--
			a.state.Release(o.held)
		}
		return ends
	})
}

// expireOffers learns from room that has lain idle: something that only its scheduler knows keeps the takers out.
func (a *Arbiter) expireOffers(now time.Time) {
	for ; len(a.offers) > 0 && !now.Before(a.offers[0].held.Ends); a.offers = a.offers[1:] {
		o := a.offers[0]
		o.to.offers--
		for _, g := range o.takers {
			g.passedOverUntil = now.Add(passOverTime)
		}
	}
}
