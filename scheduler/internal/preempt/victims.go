// Package preempt chooses the pods to evict so that a more important one fits,
// by kube-scheduler's rules. It only plans: it changes nothing.
package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Trial is a what-if in which pods are taken away and put back. What is to fit
// may be one pod on one node, or many on several.
type Trial interface {
	Remove(*cluster.Pod)
	Add(*cluster.Pod)
	Fits() bool
}

// Cost ranks sets of victims.
type Cost struct {
	// overdrafts counts the victims that a disruption budget does not cover.
	overdrafts int
	highest    int32
	// priorities are summed from the lowest possible, so that each victim adds.
	priorities int64
	victims    int
	// started is when the oldest victim of the highest priority started.
	started int64
}

// Less reports whether c is the lesser harm.
func (c Cost) Less(d Cost) bool {
	return cmp.Or(
		cmp.Compare(c.overdrafts, d.overdrafts),
		cmp.Compare(c.highest, d.highest),
		cmp.Compare(c.priorities, d.priorities),
		cmp.Compare(c.victims, d.victims),
		cmp.Compare(d.started, c.started),
	) < 0
}

func (c *Cost) add(p *cluster.Pod, overdraws bool) {
	if c.victims == 0 || p.Priority > c.highest || p.Priority == c.highest && p.Started < c.started {
		c.highest, c.started = p.Priority, p.Started
	}
	c.priorities += int64(p.Priority) - math.MinInt32
	c.victims++
	if overdraws {
		c.overdrafts++
	}
}

// Chooser picks victims. It reuses its memory from one call to the next.
type Chooser struct {
	Budgets Budgets

	spent            spending
	covered, victims []*cluster.Pod
}

// Choose returns the candidates that must go, and false if it would not help to
// evict them all. It reorders the candidates. The result is valid until the next call.
//
// All are taken away, and then each is put back if there is still room: first
// those that a budget does not cover, and the more important before the less.
func (c *Chooser) Choose(t Trial, candidates []*cluster.Pod) ([]*cluster.Pod, Cost, bool) {
	for _, p := range candidates {
		t.Remove(p)
	}
	if !t.Fits() {
		return nil, Cost{}, false
	}
	slices.SortFunc(candidates, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Started, b.Started))
	})
	if c.spent == nil {
		c.spent = spending{}
	}
	clear(c.spent)
	c.covered, c.victims = c.covered[:0], c.victims[:0]
	var cost Cost
	spare := func(p *cluster.Pod, overdraws bool) {
		if t.Add(p); !t.Fits() {
			t.Remove(p)
			c.victims = append(c.victims, p)
			cost.add(p, overdraws)
		}
	}
	for _, p := range candidates {
		if c.Budgets.spend(c.spent, p) {
			spare(p, true)
		} else {
			c.covered = append(c.covered, p)
		}
	}
	for _, p := range c.covered {
		spare(p, false)
	}
	return c.victims, cost, true
}
