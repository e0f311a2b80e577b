package quota

import (
	"cmp"
	"maps"
	"math"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// standing decides whose turn it is.
type standing struct {
	// owed is set while the queue has less than it is guaranteed.
	owed  bool
	share float64
}

// Compare is negative if it is queue a's turn before b's. Queues short of their
// guarantee go first, and then the one with the smaller weighted dominant share.
func (t *Tree) Compare(a, b string) int {
	x, y := t.queues[a].standingNow(), t.queues[b].standingNow()
	switch {
	case x.owed && !y.owed:
		return -1
	case y.owed && !x.owed:
		return 1
	default:
		return cmp.Compare(x.share, y.share)
	}
}

func (a *Account) standingNow() standing {
	if a == nil {
		return standing{}
	}
	if a.standingAt != a.tree.epoch {
		a.standingAt, a.standing = a.tree.epoch, standing{owed: len(a.guarantee) > 0, share: a.shareOf(a.staying)}
		for name, guarantee := range a.guarantee {
			a.standing.owed = a.standing.owed && a.staying(name) < guarantee
		}
	}
	return a.standing
}

// shareOf returns the largest part that some amounts are of any of the cluster's resources, divided by the queue's weight.
func (a *Account) shareOf(amount func(resources.Name) int64) float64 {
	var share float64
	for name, capacity := range a.tree.root.capability {
		share = max(share, float64(amount(name))/float64(capacity))
	}
	return share / a.weight
}

// Guarantees reports whether a demand asks for a resource that the queue is
// guaranteed, and stays within the guarantee in each, after a change that is not booked yet.
func (a *Account) Guarantees(demand resources.Demand, change resources.Amounts) bool {
	within := false
	for _, s := range demand {
		if guarantee, ok := a.guarantee[s.Name]; ok {
			if a.committed(s.Name)+change[s.Name]+s.Amount > guarantee {
				return false
			}
			within = true
		}
	}
	return within
}

// Entitlement is a queue's right to reclaim room from others, for one unit.
//
// Each eviction that it allows either fills a guarantee and breaks none, or
// narrows the gap between two shares without reversing it. So evictions end.
type Entitlement struct {
	queue *Account
	// These describe the queue with the unit placed.
	guaranteed bool
	share      float64
}

// Entitlement returns the queue's for a demand, after a change that is not booked
// yet. It is nil if there is no queue to reclaim from.
func (a *Account) Entitlement(demand resources.Demand, change resources.Amounts) *Entitlement {
	if !a.tree.Contested() {
		return nil
	}
	// The queue's own victims count until they are gone. A gang that is preempted
	// whole frees more than was needed, and the queue has to use that room before another's.
	gain := maps.Clone(a.leaving)
	gain.Add(demand, 1)
	gain.Add(change.Demand(), 1)
	with := func(name resources.Name) int64 { return a.staying(name) + gain[name] }
	e := &Entitlement{queue: a, guaranteed: a.Guarantees(demand, change), share: a.shareOf(with)}
	for name, other := range a.tree.queues {
		if len(other.held) > 0 && e.Covers(Level{name, math.MinInt32}, nil) {
			return e
		}
	}
	return nil
}

// Level is the pods of one priority in one queue.
type Level struct {
	Queue    string
	Priority int32
}

// Covers reports whether the entitlement lets a level of another queue lose that much. A nil Entitlement covers nothing.
//
// Only pods of that priority and above count as left to the queue. The victims' replacements
// may preempt the others, which could entitle that queue to reclaim in turn, and so on for ever.
func (e *Entitlement) Covers(level Level, loss resources.Amounts) bool {
	if e == nil {
		return false
	}
	from := e.queue.tree.queues[level.Queue]
	if from == nil || from == e.queue || !from.reclaimable {
		return false
	}
	left := func(name resources.Name) int64 { return from.stayingFrom(level.Priority, name) - loss[name] }
	return from.keepsGuarantee(loss, left) && (e.guaranteed || e.share < from.standingNow().share && e.share <= from.shareOf(left))
}

// keepsGuarantee reports whether a loss touches no guaranteed resource, or
// leaves the guarantee met in one that it touches.
func (a *Account) keepsGuarantee(loss resources.Amounts, left func(resources.Name) int64) bool {
	touched := false
	for name, guarantee := range a.guarantee {
		if loss[name] == 0 {
			continue
		}
		if left(name) >= guarantee {
			return true
		}
		touched = true
	}
	return !touched
}
