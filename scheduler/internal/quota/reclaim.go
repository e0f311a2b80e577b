package quota

import (
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Entitlement is a queue's right to reclaim room from others, for one unit. A nil Entitlement gives none.
//
// Each eviction that it allows either takes back a resource that is lent, or narrows
// the gap between two shares without reversing it. So evictions end.
type Entitlement struct {
	// The lenders are within scope.
	queue, scope *Account
	demand       resources.Demand
	// The rest describes the queue with the unit placed. guarantors has, for each of its
	// Grounds, the lowest account on the way up that stays within its guarantee, or nil.
	guarantors []*Account
	// shares are those of the accounts on that way, by depth. It is nil unless the queue reclaims its share.
	shares []float64
}

// Entitlement returns the queue's for a demand, after a change. It is nil if there is no queue to reclaim from.
// The demand may name pools that the unit could use, and sure is the same with only those that it will.
func (a *Account) Entitlement(demand, sure resources.Demand, change Change) *Entitlement {
	if e := a.entitlement(demand, sure, change); e.HasLenderIn(a.tree.root) {
		return e
	}
	return nil
}

func (a *Account) entitlement(demand, sure resources.Demand, change Change) *Entitlement {
	if a.queue == nil || !a.Reclaims() || !a.HasGuarantee() && !a.ReclaimsShare() {
		return nil
	}
	e, guaranteed := &Entitlement{queue: a, scope: a.firmLimit(demand, change), demand: demand, guarantors: make([]*Account, len(a.named))}, false
	for i, name := range a.named {
		e.guarantors[i] = a.guarantorOf(resources.Scalar{Name: name, Amount: demand.Of(name)}, sure, change)
		guaranteed = guaranteed || e.guarantors[i] != nil
	}
	if !a.ReclaimsShare() {
		if !guaranteed {
			return nil
		}
		return e
	}
	for _, s := range demand {
		a.countIn(s.Name)
	}
	e.shares = make([]float64, a.depth+1)
	for level := a; level.depth > 0; level = level.parent {
		// The queue's own victims count until they are gone. A gang that is preempted whole
		// frees more than was needed, and the queue has to use that room before another's.
		e.shares[level.depth] = level.shareOf(func(l *line) int64 { return l.committed.value() + change.at(l) + demand.Of(l.name) })
	}
	return e
}

// guarantorOf is within for one amount of a demand. Where a queue above is full, a guarantee
// in a pool also counts for the room that it needs under that cap, wherever that is lent.
func (a *Account) guarantorOf(s resources.Scalar, demand resources.Demand, change Change) *Account {
	by := a.within(s, change)
	for _, pooled := range demand {
		if pooled.Name != s.Name && pooled.Name.Base() == s.Name && pooled.Amount == s.Amount && a.Parent().Room(s.Name, change) < s.Amount {
			if in := a.within(pooled, change); in != nil && in.poolsCover(s, change) {
				by = lower(by, in)
			}
		}
	}
	return by
}

// poolsCover reports whether the guarantees in all pools together have room for an amount, beside all that the account holds anywhere.
func (a *Account) poolsCover(s resources.Scalar, change Change) bool {
	own, sum := a.line(s.Name), int64(0)
	for _, l := range a.ordered {
		if l.pooled && l.name.Base() == s.Name {
			sum = resources.AddTimes(sum, l.guarantee, 1)
		}
	}
	return own.committed.value()+change.at(own)+s.Amount <= sum
}

// HasLenderIn reports whether any queue below an account may be reclaimed from.
func (e *Entitlement) HasLenderIn(top *Account) bool {
	if e == nil || top == nil {
		return false
	}
	if from := e.lender(top.Name); from != nil && (top.charges > 0 && e.lentTo(from) != 0 || e.BySharing(Level{top.Name, math.MinInt64}, nil)) {
		return true
	}
	return slices.ContainsFunc(top.children, e.HasLenderIn)
}

// WouldReclaimFromDefault reports whether only the lack of a Queue object keeps a demand from reclaiming from the default queue.
func (a *Account) WouldReclaimFromDefault(demand resources.Demand, change Change) bool {
	e, from := a.entitlement(demand, demand, change), a.tree.queues[v1alpha1.DefaultQueue]
	return e != nil && from.queue == nil && e.scope.Contains(from) && (e.lentTo(from) != 0 || e.share(from) < from.Standing().Share)
}

// apart reports whether an account of a lender's is below the point where its path parts from the unit's.
func (e *Entitlement) apart(a *Account) bool { return !a.Contains(e.queue) }

// lender returns a queue that may be reclaimed from, or nil.
func (e *Entitlement) lender(queue string) *Account {
	if e == nil {
		return nil
	}
	from := e.queue.tree.queues[queue]
	if from == nil || from == e.queue || !from.reclaimable || !e.scope.Contains(from) {
		return nil
	}
	for above := from.parent; from.firm && e.apart(above); above = above.parent {
		if !above.reclaimable {
			return nil
		}
	}
	return from
}

// Remoteness orders the queues to reclaim from: the nearest in the tree first, and then the lower of Volcano's priorities.
func (e *Entitlement) Remoteness(queue string) int64 {
	from := e.queue.tree.queues[queue]
	return int64(e.queue.depth-1-e.queue.sharedWith(from).depth)<<32 + int64(from.Priority())
}

// against returns the guaranteed resources that pass a test, and whose guarantee a lender does not share.
func (e *Entitlement) against(from *Account, holds func(resources.Name) bool) (g Grounds) {
	for i, by := range e.guarantors {
		if by != nil && !by.Contains(from) && holds(e.queue.named[i]) {
			g |= 1 << i
		}
	}
	return g
}

func (e *Entitlement) covers(from *Account, name resources.Name) bool {
	return e.against(from, func(other resources.Name) bool { return other == name }) != 0
}

// leastApart returns the least that a function gives on a lender's lines, up to where its path parts from the unit's.
// So a pod has borrowed only what is beyond the guarantee of its queue, and of each up to there.
func (e *Entitlement) leastApart(from *Account, name resources.Name, of func(*line) int64) int64 {
	l := from.lines[name]
	if l == nil {
		return 0
	}
	least := int64(Unlimited)
	for ; e.apart(l.account); l = l.parent {
		least = min(least, of(l))
	}
	return least
}

// excess returns how much a level has beyond the guarantees that protect it.
func (e *Entitlement) excess(from *Account, rank Rank, name resources.Name) int64 {
	below := from.rankedBelow(rank, name)
	return e.leastApart(from, name, func(l *line) int64 { return l.staying() - below - l.guarantee })
}

// guarantees reports whether any of those guarantees names a resource.
func (e *Entitlement) guarantees(from *Account, name resources.Name) bool {
	return e.leastApart(from, name, func(l *line) int64 { return -l.guarantee }) < 0
}

// MayTakeFrom reports false if no pod of a queue could be reclaimed.
func (e *Entitlement) MayTakeFrom(queue string) bool {
	from := e.lender(queue)
	return from != nil && (e.hasLessThan(from) || e.against(from, func(name resources.Name) bool { return e.excess(from, math.MinInt64, name) > 0 }) != 0)
}

// lentTo counts pods that are leaving too, since those may take their time.
func (e *Entitlement) lentTo(from *Account) Grounds {
	return e.against(from, func(name resources.Name) bool {
		return e.leastApart(from, name, func(l *line) int64 { return min(l.held(), l.committed.value()-l.guarantee) }) > 0
	})
}

// Recalls reports whether a pod that is leaving a queue holds some of the guarantee.
func (e *Entitlement) Recalls(queue string, demand resources.Demand) bool {
	from := e.lender(queue)
	return from != nil && e.lentTo(from)&e.queue.groundsWhere(func(name resources.Name) bool { return demand.Of(name) > 0 }) != 0
}

// MayAwait reports whether the unit may count on the room of a pod that is leaving a queue. It may not
// if that queue is owed the room: its own work, which cannot count on it, would take it back later.
func (e *Entitlement) MayAwait(queue string, demand resources.Demand) bool {
	from := e.queue.tree.queues[queue]
	return !e.mayBorrowFrom(from, anyName) || e.Recalls(queue, demand) && !e.mayBorrowFrom(from, resources.Name.IsDevice)
}

// Level is the pods of one rank in one queue. Only that rank and those above count as
// left to the queue when it loses some. The victims' replacements may preempt the
// others, which could entitle that queue to reclaim in turn, and so on for ever.
type Level struct {
	Queue string
	Rank  Rank
}

// Borrowed returns the guaranteed resources of which some work of a level has any, and the level more than its own guarantee.
func (e *Entitlement) Borrowed(level Level, holds func(resources.Name) int64) Grounds {
	from := e.lender(level.Queue)
	if from == nil {
		return 0
	}
	grounds := e.against(from, func(name resources.Name) bool {
		return holds(name) > 0 && from.isBeyond(name, holds, func(name resources.Name) int64 { return e.excess(from, level.Rank, name) })
	})
	if grounds != 0 && e.mayBorrowFrom(from, resources.Name.IsDevice) {
		grounds &= e.queue.groundsWhere(resources.Name.IsDevice)
	}
	return grounds
}

// isBeyond reports whether a lender has an excess of a resource, also in each pool where
// some work holds it. What is within a guarantee in one pool has not been borrowed under another name.
func (a *Account) isBeyond(name resources.Name, holds, excess func(resources.Name) int64) bool {
	return excess(name) > 0 && !slices.ContainsFunc(a.named, func(pooled resources.Name) bool {
		return pooled.Pool() != "" && pooled.Base() == name.Base() && holds(pooled) > 0 && excess(pooled) <= 0
	})
}

// mayBorrowFrom reports whether the unit asks, beyond its own guarantee, for some of another's that is not in use.
// If it evicted that queue's pods, the queue would take that back, and the two might go on for ever.
func (e *Entitlement) mayBorrowFrom(from *Account, among func(resources.Name) bool) bool {
	return slices.ContainsFunc(e.demand, func(s resources.Scalar) bool {
		for l := from.nearest(s.Name); l != nil && e.apart(l.account); l = l.parent {
			if l.staying() < l.guarantee {
				return !e.covers(from, s.Name) && among(s.Name)
			}
		}
		return false
	})
}

// Straddles reports whether losing some work would take a level below its own guarantee on all of some grounds. For one in a pool, its guarantee on all nodes counts too.
func (e *Entitlement) Straddles(level Level, holds func(resources.Name) int64, grounds Grounds) bool {
	from := e.lender(level.Queue)
	spares := func(name resources.Name) bool { return e.excess(from, level.Rank, name) >= holds(name) }
	return grounds&e.queue.groundsWhere(func(name resources.Name) bool { return spares(name) && spares(name.Base()) }) == 0
}

// Needed narrows a victim's grounds to the resources for which it has to go, where some are short.
//
// What else the victim holds comes free with it. But a guarantee of no device wins no device, and none
// wins what the victim's own queue is guaranteed, unless the victim has borrowed a device with it.
// A guarantee in a pool is of a place, and so comes before one on all nodes, which can be met elsewhere.
func (e *Entitlement) Needed(level Level, victim resources.Demand, short resources.Amounts, neededFor func(resources.Name) bool) Grounds {
	neededAnywhere := func(name resources.Name) bool {
		return slices.ContainsFunc(victim, func(s resources.Scalar) bool { return (s.Name == name || s.Name.Base() == name) && neededFor(s.Name) })
	}
	grounds, from := e.Borrowed(level, victim.Of)&e.queue.groundsWhere(neededAnywhere), e.lender(level.Queue)
	for name := range short {
		inPoolOrNot := func(own resources.Name) bool { return own == name || own.Base() == name && short[own] > 0 }
		if grounds == 0 || e.against(from, inPoolOrNot) != 0 {
			continue
		}
		theirs := victim.Of(name) > 0 && e.excess(from, level.Rank, name) <= 0 && (name.Pool() == "" || e.guarantees(from, name))
		switch {
		case theirs && name.IsDevice():
			return 0
		case theirs || name.IsDevice():
			grounds &= e.queue.groundsWhere(resources.Name.IsDevice)
		}
	}
	return grounds
}

// share returns that of the unit's side, beside a rival.
func (e *Entitlement) share(rival *Account) float64 {
	if rival == nil || rival.depth >= len(e.shares) {
		return math.Inf(1)
	}
	return e.shares[rival.depth]
}

func (e *Entitlement) hasLessThan(from *Account) bool {
	rival := from.apartFrom(e.queue)
	return e.share(rival) < rival.Standing().Share
}

// BySharing reports whether the shares let a level lose that much, which must leave it all of its guarantee.
func (e *Entitlement) BySharing(level Level, loss resources.Amounts) bool {
	return e.bySharing(level, func(*Account) resources.Amounts { return loss })
}

// bySharing takes what each account on the level's way up loses.
func (e *Entitlement) bySharing(level Level, lossIn func(*Account) resources.Amounts) bool {
	from := e.lender(level.Queue)
	if from == nil || !e.hasLessThan(from) || e.mayBorrowFrom(from, anyName) {
		return false
	}
	var loss resources.Amounts
	left := func(l *line) int64 { return l.staying() - from.exposedTo(level.Rank, l.name) - loss[l.name] }
	for a := from; e.apart(a); a = a.parent {
		loss = lossIn(a)
		if slices.ContainsFunc(a.ordered, func(l *line) bool { return loss[l.name] > 0 && l.guarantee > 0 && left(l) < l.guarantee }) {
			return false
		}
	}
	rival := from.apartFrom(e.queue)
	return e.share(rival) <= rival.shareOf(left)
}
