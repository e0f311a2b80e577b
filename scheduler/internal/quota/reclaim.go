package quota

import (
	"maps"
	"math"
	"slices"

	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Grounds is a set of the resources that one queue's guarantee names.
type Grounds uint64

const maxGrounds = 64

func (a *Account) groundsWhere(holds func(resources.Name) bool) (g Grounds) {
	for i, name := range a.named {
		if holds(name) {
			g |= 1 << i
		}
	}
	return g
}

func (a *Account) within(s resources.Scalar, change resources.Amounts) bool {
	return a.committed(s.Name)+change[s.Name]+s.Amount <= a.guarantee[s.Name]
}

// guaranteed returns the resources in which a demand stays within the guarantee.
func (a *Account) guaranteed(demand resources.Demand, change resources.Amounts) Grounds {
	return a.groundsWhere(func(name resources.Name) bool {
		amount := demand.Of(name)
		return amount > 0 && a.within(resources.Scalar{Name: name, Amount: amount}, change)
	})
}

// Guarantees reports whether a demand stays within the guarantee in some resource, after a
// change that is not booked yet. If it asks for devices, that has to be one of those.
func (a *Account) Guarantees(demand resources.Demand, change resources.Amounts) bool {
	g := a.guaranteed(demand, change)
	if g != 0 && slices.ContainsFunc(demand, func(s resources.Scalar) bool { return isDevice(s.Name) }) {
		g &= a.groundsWhere(isDevice)
	}
	return g != 0
}

// HasGuarantee reports whether the queue is guaranteed anything.
func (a *Account) HasGuarantee() bool { return len(a.named) > 0 }

func isDevice(name resources.Name) bool { return v1helper.IsExtendedResourceName(name.Value()) }

// Entitlement is a queue's right to reclaim room from others, for one unit. A nil Entitlement gives none.
//
// Each eviction that it allows either takes back a resource that is lent, or narrows
// the gap between two shares without reversing it. So evictions end.
type Entitlement struct {
	queue  *Account
	demand resources.Demand
	// These describe the queue with the unit placed.
	guaranteed Grounds
	share      float64
}

// Entitlement returns the queue's for a demand, after a change that is not booked
// yet. It is nil if there is no queue to reclaim from.
func (a *Account) Entitlement(demand resources.Demand, change resources.Amounts) *Entitlement {
	e := a.entitlement(demand, change)
	if e == nil {
		return nil
	}
	for name, other := range a.tree.queues {
		if e.lender(name) != nil && e.lentTo(other) != 0 || e.BySharing(Level{name, math.MinInt64}, nil) {
			return e
		}
	}
	return nil
}

func (a *Account) entitlement(demand resources.Demand, change resources.Amounts) *Entitlement {
	if !a.defined || !a.Reclaims() || a.wouldBorrow(demand, change) {
		return nil
	}
	e := &Entitlement{queue: a, demand: demand, guaranteed: a.guaranteed(demand, change), share: math.Inf(1)}
	if a.policy == v1alpha1.ReclaimFairShare {
		// The queue's own victims count until they are gone. A gang that is preempted whole
		// frees more than was needed, and the queue has to use that room before another's.
		e.share = a.shareOf(func(name resources.Name) int64 { return a.committed(name) + change[name] + demand.Of(name) })
	} else if e.guaranteed == 0 {
		return nil
	}
	return e
}

// WouldReclaimFromDefault reports whether only the lack of a Queue object keeps a demand from reclaiming from the default queue.
func (a *Account) WouldReclaimFromDefault(demand resources.Demand, change resources.Amounts) bool {
	e, from := a.entitlement(demand, change), a.tree.queues[v1alpha1.DefaultQueue]
	return e != nil && !from.defined && (e.lentTo(from) != 0 || e.share < from.standingNow().share)
}

// lender returns a queue that may be reclaimed from, or nil.
func (e *Entitlement) lender(queue string) *Account {
	if e == nil {
		return nil
	}
	if from := e.queue.tree.queues[queue]; from != nil && from != e.queue && from.reclaimable {
		return from
	}
	return nil
}

// MayTakeFrom reports false if no pod of a queue could be reclaimed.
func (e *Entitlement) MayTakeFrom(queue string) bool {
	from := e.lender(queue)
	return from != nil && (e.share < from.standingNow().share ||
		e.guaranteed&e.queue.groundsWhere(func(name resources.Name) bool { return from.excess(math.MinInt64, name) > 0 }) != 0)
}

func (e *Entitlement) covers(name resources.Name) bool {
	i := slices.Index(e.queue.named, name)
	return i >= 0 && e.guaranteed&(1<<i) != 0
}

// lentTo counts pods that are leaving too, since those may take their time.
func (e *Entitlement) lentTo(from *Account) Grounds {
	return e.guaranteed & e.queue.groundsWhere(func(name resources.Name) bool {
		return from.held[name] > 0 && from.committed(name) > from.guarantee[name]
	})
}

// Recalls reports whether a pod that is leaving a queue holds some of the guarantee.
func (e *Entitlement) Recalls(queue string, demand resources.Demand) bool {
	from := e.lender(queue)
	return from != nil && e.lentTo(from)&e.queue.groundsWhere(func(name resources.Name) bool { return demand.Of(name) > 0 }) != 0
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
	grounds := e.guaranteed & e.queue.groundsWhere(func(name resources.Name) bool { return holds(name) > 0 && from.excess(level.Rank, name) > 0 })
	if grounds != 0 && e.mayBorrowFrom(from, isDevice) {
		grounds &= e.queue.groundsWhere(isDevice)
	}
	return grounds
}

// mayBorrowFrom reports whether the unit asks, beyond its own guarantee, for some of another's that is not in use.
// If it evicted that queue's pods, the queue would take that back, and the two might go on for ever.
func (e *Entitlement) mayBorrowFrom(from *Account, among func(resources.Name) bool) bool {
	return slices.ContainsFunc(e.demand, func(s resources.Scalar) bool {
		return from.staying(s.Name) < from.guarantee[s.Name] && !e.covers(s.Name) && among(s.Name)
	})
}

func (a *Account) excess(rank Rank, name resources.Name) int64 {
	return a.stayingFrom(rank, name) - a.guarantee[name]
}

// Straddles reports whether losing some work would take a level below its own guarantee on all of some grounds.
func (e *Entitlement) Straddles(level Level, holds func(resources.Name) int64, grounds Grounds) bool {
	from := e.lender(level.Queue)
	return grounds&e.queue.groundsWhere(func(name resources.Name) bool { return from.excess(level.Rank, name) >= holds(name) }) == 0
}

// Needed narrows a victim's grounds to the resources for which it has to go, on a node that is short of some.
//
// What else the victim holds comes free with it. But a guarantee of no device wins no device, and none
// wins what the victim's own queue is guaranteed, unless the victim has borrowed a device with it.
func (e *Entitlement) Needed(level Level, victim resources.Demand, short resources.Amounts, neededFor func(resources.Name) bool) Grounds {
	grounds, from := e.Borrowed(level, victim.Of)&e.queue.groundsWhere(neededFor), e.lender(level.Queue)
	for name := range short {
		if grounds == 0 || e.covers(name) {
			continue
		}
		theirs := victim.Of(name) > 0 && from.excess(level.Rank, name) <= 0
		switch {
		case theirs && isDevice(name):
			return 0
		case theirs || isDevice(name):
			grounds &= e.queue.groundsWhere(isDevice)
		}
	}
	return grounds
}

// BySharing reports whether the shares let a level lose that much, which must leave it all of its guarantee.
func (e *Entitlement) BySharing(level Level, loss resources.Amounts) bool {
	from := e.lender(level.Queue)
	if from == nil || e.share >= from.standingNow().share || e.mayBorrowFrom(from, func(resources.Name) bool { return true }) {
		return false
	}
	for name, amount := range loss {
		if from.excess(level.Rank, name) < amount && from.guarantee[name] > 0 {
			return false
		}
	}
	return e.share <= from.shareOf(func(name resources.Name) int64 { return from.stayingFrom(level.Rank, name) - loss[name] })
}

// Loss is what a level loses.
type Loss struct {
	total, largest resources.Amounts
	// grounds are those of each job that goes for a guarantee. byShare is set if any goes for a share.
	grounds []Grounds
	byShare bool
}

// Losses are those of each level.
type Losses map[Level]*Loss

// Clone returns Losses that can be added to.
func (l Losses) Clone() Losses {
	clone := make(Losses, len(l))
	for level, loss := range l {
		clone[level] = &Loss{maps.Clone(loss.total), maps.Clone(loss.largest), slices.Clone(loss.grounds), loss.byShare}
	}
	return clone
}

func (l Losses) add(level Level, demand resources.Demand) *Loss {
	if l[level] == nil {
		l[level] = &Loss{total: resources.Amounts{}, largest: resources.Amounts{}}
	}
	l[level].total.Add(demand, 1)
	return l[level]
}

// ForShare adds work that goes for a share.
func (l Losses) ForShare(level Level, demand resources.Demand) { l.add(level, demand).byShare = true }

// ForGuarantee adds a job that goes for a guarantee: a pod, or a whole gang. Without grounds, it adds work that only goes along with one.
func (l Losses) ForGuarantee(level Level, job resources.Demand, grounds Grounds) {
	loss := l.add(level, job)
	if grounds == 0 {
		return
	}
	for _, s := range job {
		loss.largest[s.Name] = max(loss.largest[s.Name], s.Amount)
	}
	if !slices.Contains(loss.grounds, grounds) {
		loss.grounds = append(loss.grounds, grounds)
	}
}

// Allows reports whether the queues may lose all that. For a guarantee, a level must be beyond its own
// before each job goes, the largest last. So the last may take it below, or it could hide behind that one.
func (e *Entitlement) Allows(losses Losses) bool {
	for level, loss := range losses {
		from := e.lender(level.Queue)
		if from == nil || loss.byShare && !e.BySharing(level, losses.from(level)) {
			return false
		}
		valid := e.guaranteed & e.queue.groundsWhere(func(name resources.Name) bool {
			return from.excess(level.Rank, name) > loss.total[name]-loss.largest[name]
		})
		if slices.ContainsFunc(loss.grounds, func(g Grounds) bool { return g&valid == 0 }) {
			return false
		}
	}
	return true
}

// from adds up the losses of a level and those above it.
func (l Losses) from(level Level) resources.Amounts {
	sum := resources.Amounts{}
	for other, loss := range l {
		if other.Queue == level.Queue && other.Rank >= level.Rank {
			for name, amount := range loss.total {
				sum[name] += amount
			}
		}
	}
	return sum
}
