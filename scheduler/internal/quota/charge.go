package quota

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// State is how a Charge counts.
type State uint8

const (
	// Held is a pod that has a node. The zero Charge is not held, since it has no demand.
	Held State = iota
	// Leaving is held, until a pod that is terminating or chosen as a victim is gone.
	Leaving
	// Reserved is room that is promised.
	Reserved
	// OtherInstance is placed by another Stencil instance. In its queue it counts only toward the cap.
	OtherInstance
)

// Charge is what one pod or reservation adds to the accounts. The zero Charge adds nothing.
type Charge struct {
	// Queue is empty for a pod of another scheduler.
	Queue, Namespace string
	Demand           resources.Demand
	Priority         int32
	Unpreemptible    bool
	// InOffer is set for a pod in none of this scheduler's queues, if its node has an Offer.
	InOffer bool
	State   State
}

// Rank is the order in which a queue's guarantee and share go to its pods: first to those that are not preemptible, and then by priority.
type Rank int64

// RankOf returns a pod's.
func RankOf(priority int32, unpreemptible bool) Rank {
	if unpreemptible {
		return Rank(priority) + 1<<32
	}
	return Rank(priority)
}

func (c Charge) rank() Rank { return RankOf(c.Priority, c.Unpreemptible) }

// Replace books one charge in place of another.
func (t *Tree) Replace(before, after Charge) {
	sameAmounts := before.Queue == after.Queue && slices.Equal(before.Demand, after.Demand)
	if sameAmounts && before.State == after.State && before.InOffer == after.InOffer && before.rank() == after.rank() {
		return
	}
	t.book(after, 1)
	t.book(before, -1)
	t.changes.Shares = t.changes.Shares || before.Queue != "" || after.Queue != ""
	if before.Demand != nil && (!sameAmounts || after.rank() < before.rank()) {
		t.changes.Relieved = true
	}
}

func (t *Tree) book(c Charge, sign int) {
	if c.Demand == nil {
		return
	}
	if c.State != Reserved {
		t.bookGPUs(c, sign)
	}
	if c.Queue == "" || c.State == OtherInstance {
		t.root.countPriority(c.Priority, sign)
	}
	if c.InOffer {
		t.root.held.Add(c.Demand, int64(sign))
	}
	if c.Queue == "" {
		return
	}
	a := t.open(t.queues, c.Queue)
	a.charges += sign
	a.standingAt = 0
	t.countInPools(a, c.Demand, -1)
	switch c.State {
	case Reserved:
		a.reserved.Add(c.Demand, int64(sign))
	case OtherInstance:
		a.otherInstances.Add(c.Demand, int64(sign))
	case Leaving:
		a.leaving.Add(c.Demand, int64(sign))
		fallthrough
	case Held:
		a.held.Add(c.Demand, int64(sign))
		a.countPriority(c.Priority, sign)
	}
	if c.Unpreemptible && c.State != OtherInstance {
		a.unpreemptible.Add(c.Demand, int64(sign))
	}
	t.countInPools(a, c.Demand, 1)
	t.changes.Crossed = t.changes.Crossed || a.crossedBy(c.Demand, int64(sign))
	if c.rank() != 0 && (c.State == Held || c.State == Reserved) {
		a.addToLevel(c, sign)
	}
	t.closeIfUnused(t.queues, a)
}

// crossedBy reports whether a demand that has just been booked took the queue across its guarantee.
func (a *Account) crossedBy(demand resources.Demand, sign int64) bool {
	return slices.ContainsFunc(a.named, func(name resources.Name) bool {
		excess := a.committed(name) - a.guarantee[name]
		return (excess > 0) != (excess > sign*demand.Of(name))
	})
}

func (a *Account) addToLevel(c Charge, sign int) {
	level := a.levels[c.rank()]
	if level == nil {
		level = resources.Amounts{}
		a.levels[c.rank()] = level
	}
	if level.Add(c.Demand, int64(sign)); len(level) == 0 {
		delete(a.levels, c.rank())
	}
}

func (a *Account) countPriority(priority int32, sign int) {
	a.priorities[priority] += sign
	if a.priorities[priority] == 0 {
		delete(a.priorities, priority)
	}
}
