package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// bid is one try at placing the members that a gang needs.
type bid struct {
	gang  *gangState
	began time.Time
	// members are the waiting ones, the hardest to place first. Any need of them will do.
	members []*record
	need    int
	// lead is the hardest member's class. At least leads of the members placed will be of it.
	lead  *class.Class
	leads int
	// demand is what the queue has to allow. On the largest cards it would come to mostDemand.
	demand, mostDemand cluster.Demand
	// capacity bounds how many of the lead class have room, in the best domain tried.
	capacity int
	// best is the failed transaction that came closest.
	best *transaction
	// ruleRefused is set if spread or affinity refused a node in any of them.
	ruleRefused bool
}

// startGang places a gang's minimum, or evicts so that it can be placed, or makes it wait.
func (c *Core) startGang(ctx context.Context, g *gangState, line *queue.Line, now time.Time) {
	b := c.newBid(g, line, now)
	defer c.shelve(b.classes())
	for _, r := range b.members {
		c.setAside(r, true)
	}
	fullQueue := !c.ledger.Allows(g.queue, b.demand, nil)
	if fullQueue && (!b.lead.MayPreempt || !g.queue.HoldsBelow(g.priority)) {
		c.bar(line, c.queueFull(line, b.demand))
		return
	}
	shortage := c.lacksMinResources(g)
	if !fullQueue && shortage == "" {
		if t := c.tryDomains(ctx, b, nil, nil); t != nil {
			c.commitGang(g, t)
			return
		}
	}
	if policy := c.gangEvictions(b); policy != nil && shortage == "" {
		switch t := c.tryDomains(ctx, b, &c.chooser, policy); {
		case t == nil:
		case len(t.victims) == 0: // Unlike members may fit in one try and not in another.
			c.commitGang(g, t)
			return
		default:
			c.preemptForGang(ctx, b, line, t, policy)
			return
		}
	}
	if fullQueue {
		c.waker.spend(c.Clock.Since(now))
		c.bar(line, c.queueFull(line, b.demand))
		return
	}
	c.gangWaits(ctx, b, line, shortage)
}

// shelve keeps gangs that have had their turn from filling the cache of rankings.
func (c *Core) shelve(classes []*class.Class) {
	for _, cl := range classes {
		c.rankings.Shelve(cl)
	}
}

func (c *Core) newBid(g *gangState, line *queue.Line, now time.Time) *bid {
	b := &bid{gang: g, began: now, need: g.need(), members: make([]*record, len(line.Pods()))}
	for i, p := range line.Pods() {
		c.classes.Refresh(p.Class)
		b.members[i] = c.pods[p.Object.UID]
	}
	slices.SortFunc(b.members, hardestFirst)
	b.lead, b.leads = b.members[0].pending.Class, b.need
	demand, most := cluster.Amounts{}, cluster.Amounts{}
	for i, r := range b.members {
		if r.pending.Class != b.lead {
			b.leads--
		}
		// The smallest members, so that the cap holds back no gang that some choice would fit in.
		if i >= len(b.members)-b.need {
			demand.Add(r.pending.Class.Request.Demand, 1)
			if request := r.pending.Class.Request; request.GPUs != nil {
				most.Add(c.cluster.MostDemand(request), 1)
			}
		}
	}
	if !g.started && g.holding() == 0 {
		for name, amount := range cluster.AmountsOf(g.group.MinResources) {
			demand[name] = max(demand[name], amount)
		}
	}
	for name, amount := range demand {
		most[name] = max(most[name], amount)
	}
	b.demand, b.mostDemand = demand.Demand(), most.Demand()
	if slices.ContainsFunc(b.members, func(r *record) bool { return r.nominee != nil }) {
		// Members that already have a node promised go before all others.
		slices.SortStableFunc(b.members, func(x, y *record) int { return rank(x.nominee == nil) - rank(y.nominee == nil) })
	}
	return b
}

func hardestFirst(a, b *record) int {
	x, y := a.pending.Class, b.pending.Class
	order := 0
	if x != y {
		order = cmp.Or(
			cmp.Compare(y.Priority, x.Priority),
			cmp.Compare(scalars(y), scalars(x)),
			cmp.Compare(y.Request.CPU, x.Request.CPU),
			cmp.Compare(y.Request.Memory, x.Request.Memory),
			cmp.Compare(len(y.NodeKey), len(x.NodeKey)))
	}
	return cmp.Or(order, 1-2*rank(a.pending.Older(b.pending)))
}

func scalars(c *class.Class) (sum int64) {
	for _, s := range c.Request.Scalars {
		sum += s.Amount
	}
	return sum
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (c *Core) gangEvictions(b *bid) *evictions {
	if slices.ContainsFunc(b.members, func(r *record) bool { return !r.pending.Class.MayPreempt }) {
		return nil
	}
	return c.evictionsFor(b.members[0], b.gang.priority, b.mostDemand)
}

// lacksMinResources says what the cluster lacks of the room that a group asks
// to be free before it starts, for pods that are yet to be created.
func (c *Core) lacksMinResources(g *gangState) string {
	if g.started || g.holding() > 0 {
		return ""
	}
	present := cluster.Amounts{}
	for r := range g.members {
		if r.waits() {
			present.Add(r.pending.Class.Request.Demand, 1)
		}
	}
	for _, want := range cluster.AmountsOf(g.group.MinResources).Demand() {
		if want.Amount <= present[want.Name] {
			continue // placing the members will show
		}
		if name := want.Name.Value(); name == hami.ResourceMemoryPercent || name == hami.ResourcePriority {
			continue // Operators add up all of their pods' resources, but a sum of these means nothing.
		}
		free := cluster.Scalar{Name: want.Name}
		for n := range c.cluster.Nodes() {
			if have := n.Usage.Of(want.Name); !n.Outside {
				free.Amount += max(0, have.Allocatable-have.Requested)
			}
		}
		if free.Amount < want.Amount {
			return "the gang's minResources ask for " + want.Quantity().String() + " " + string(want.Name.Value()) + ", and " + free.Quantity().String() + " is free"
		}
	}
	return ""
}

func (c *Core) commitGang(g *gangState, t *transaction) {
	for i := range t.placed {
		c.commit(&t.placed[i].attempt)
	}
	g.scope = t.scope
	for r := range g.members {
		if r.waits() {
			c.withdrawAndTell(r, v1alpha1.ReasonGangIncomplete, "the gang has started without this pod, which follows singly")
		}
	}
}
