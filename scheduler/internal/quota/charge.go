package quota

import (
	"iter"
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
	// Misplaced is a pod that waits in a queue with children. It holds nothing.
	Misplaced
)

// Charge is what one pod or reservation adds to the accounts. The zero Charge adds nothing.
type Charge struct {
	// Queue is empty for a pod of another scheduler.
	Queue, Namespace string
	Demand           resources.Demand
	Priority         int32
	Unpreemptible    bool
	// InOffer is set for a pod in none of this scheduler's queues, if its node is in service.
	InOffer bool
	State   State
}

// Rank is the order in which a queue's guarantee and share go to its pods: first to those that are not preemptible, and then by priority.
type Rank int64

const unpreemptibleRank = 1 << 32

// RankOf returns a pod's.
func RankOf(priority int32, unpreemptible bool) Rank {
	if unpreemptible {
		return Rank(priority) + unpreemptibleRank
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
	if t.AnyDefined() {
		t.Tick(t.clock.Now())
	}
	t.book(after, 1)
	t.book(before, -1)
	t.changes.Shares = t.changes.Shares || before.Queue != "" || after.Queue != ""
	if before.Demand != nil && (!sameAmounts || after.rank() < before.rank()) {
		t.changes.Relieved = true
		for a := t.queues[before.Queue]; a != nil; a = a.parent {
			a.reliefs++
		}
	}
}

func (t *Tree) book(c Charge, sign int) {
	if c.Demand == nil && c.State != Misplaced {
		return
	}
	if c.State != Reserved {
		t.bookGPUs(c, sign)
	}
	if c.Queue == "" || c.State == OtherInstance {
		t.root.countPriority(c.Priority, sign)
	}
	if c.InOffer {
		t.bookOutside(c.Demand, int64(sign))
	}
	if c.Queue == "" {
		return
	}
	a := t.open(c.Queue)
	a.charges += sign
	for _, s := range c.Demand {
		if s.Name != resources.GPUs {
			t.bookLine(a.line(s.Name), &c, s.Amount, int64(sign))
		}
	}
	switch c.State {
	case Held, Leaving:
		a.countPriority(c.Priority, sign)
	case Misplaced:
		a.misplaced += sign
	case Reserved, OtherInstance:
	}
	if c.rank() != 0 && (c.State == Held || c.State == Reserved) {
		a.addToLevel(c, sign)
	}
	t.list(a)
	t.closeIfUnused(a)
}

func (t *Tree) bookOutside(demand resources.Demand, sign int64) {
	t.changes.Outside = true
	for _, s := range demand {
		l := t.root.line(s.Name)
		l.committed.add(s.Amount, sign)
		l.prune()
	}
}

// bookLine books one resource in a queue, and in those above it.
func (t *Tree) bookLine(own *line, c *Charge, amount, sign int64) {
	guaranteed := own.root.promised > 0
	// was is the part that the line in hand has in its parent's sum. A change below alters it.
	var was part
	if guaranteed {
		was = own.part()
	}
	for l := own; l.inQueue(); l = l.parent {
		l.count(c, amount, sign)
		if !guaranteed {
			continue
		}
		next := l.parent.part()
		l.parent.below.replace(was, l.part())
		was = next
		if excess := l.committed.value() - l.guarantee; l.guarantee > 0 && c.State != OtherInstance {
			t.changes.Crossed = t.changes.Crossed || (excess > 0) != (excess > sign*amount)
		}
		// A guarantee that has just come to be all in use holds nobody back any more.
		if excess := l.committed.value() - l.promised; l.promised > 0 && c.State != OtherInstance {
			t.changes.Relieved = t.changes.Relieved || 0 <= excess && excess < amount
		}
	}
	if sign < 0 {
		own.prune()
	}
}

func (f *figures) count(c *Charge, amount, sign int64) {
	switch c.State {
	case OtherInstance:
		f.otherInstances.add(amount, sign)
		return
	case Reserved:
		f.reserved.add(amount, sign)
	case Leaving:
		f.leaving.add(amount, sign)
	case Held, Misplaced:
	}
	if f.committed.add(amount, sign); c.Unpreemptible {
		f.unpreemptible.add(amount, sign)
	}
}

// listed has a bit for each of a Tree's lists of accounts that have changed.
type listed uint8

const (
	unordered listed = 1 << iota
	unmetered
	unpublished
)

// list notes that a queue has changed, and with it those above it.
func (t *Tree) list(a *Account) {
	if a.listed&unordered == 0 && a.Exists() {
		a.listed, t.unordered = a.listed|unordered, append(t.unordered, a)
	}
	for ; a.depth > 0; a = a.parent {
		if a.standingAt = 0; !a.Exists() {
			continue
		}
		if a.listed&unmetered == 0 {
			t.unmetered = append(t.unmetered, a)
		}
		if a.listed&unpublished == 0 {
			t.unpublished = append(t.unpublished, a)
		}
		a.listed |= unmetered | unpublished
	}
}

// take empties one of the lists, and yields what was on it.
func take(list *[]*Account, bit listed) iter.Seq[*Account] {
	return func(yield func(*Account) bool) {
		for len(*list) > 0 {
			last := len(*list) - 1
			a := (*list)[last]
			(*list)[last], *list, a.listed = nil, (*list)[:last], a.listed&^bit
			if !yield(a) {
				return
			}
		}
	}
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
