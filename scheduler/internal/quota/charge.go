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
	State            State
}

// Replace books one charge in place of another.
func (t *Tree) Replace(before, after Charge) {
	sameAmounts := before.Queue == after.Queue && slices.Equal(before.Demand, after.Demand)
	if sameAmounts && before.State == after.State && before.Priority == after.Priority {
		return
	}
	t.book(after, 1)
	t.book(before, -1)
	t.changes.Shares = t.changes.Shares || before.Queue != "" || after.Queue != ""
	if before.Demand != nil && (!sameAmounts || after.Priority < before.Priority) {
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
	if c.Queue == "" {
		return
	}
	a := t.open(t.queues, c.Queue)
	a.charges += sign
	a.standingAt = 0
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
	if c.Priority != 0 && (c.State == Held || c.State == Reserved) {
		a.addToLevel(c, sign)
	}
	t.closeIfUnused(t.queues, a)
}

func (a *Account) addToLevel(c Charge, sign int) {
	level := a.levels[c.Priority]
	if level == nil {
		level = resources.Amounts{}
		a.levels[c.Priority] = level
	}
	if level.Add(c.Demand, int64(sign)); len(level) == 0 {
		delete(a.levels, c.Priority)
	}
}

func (a *Account) countPriority(priority int32, sign int) {
	a.priorities[priority] += sign
	if a.priorities[priority] == 0 {
		delete(a.priorities, priority)
	}
}
