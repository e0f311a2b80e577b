// Package preempt chooses the pods to evict so that another fits. For pods
// outside gangs it does so by kube-scheduler's rules. It only plans: it changes
// nothing.
package preempt

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Trial is a what-if in which pods are taken off a node and put back.
type Trial interface {
	Remove(*cluster.Pod)
	Add(*cluster.Pod)
	Fits() bool
}

// Candidate is a pod that may be evicted.
type Candidate struct {
	Pod *cluster.Pod
	// Priority is that of the pod's gang, if it has one.
	Priority int32
	Role     Role
	// Protected pods go only if there is no other way. A disruption budget sets it too.
	Protected bool
}

// Role orders candidates of one priority: the lower goes first.
type Role int8

const (
	// Surplus is a member of a gang that can do without it.
	Surplus Role = iota - 1
	// Lone is a pod outside any gang.
	Lone
	// Essential is a member that takes its whole gang with it.
	Essential
)

// cost ranks sets of victims.
type cost struct {
	protected int
	highest   int32
	// priorities are summed from the lowest possible, so that each victim adds.
	priorities       int64
	victims, surplus int
	// started is when the oldest victim of the highest priority started.
	started int64
}

func costOf(victims []Candidate) cost {
	c := cost{victims: len(victims), highest: math.MinInt32, started: math.MaxInt64}
	for _, v := range victims {
		if v.Priority > c.highest || v.Priority == c.highest && v.Pod.Started < c.started {
			c.highest, c.started = v.Priority, v.Pod.Started
		}
		c.priorities += int64(v.Priority) - math.MinInt32
		if v.Protected {
			c.protected++
		}
		if v.Role == Surplus {
			c.surplus++
		}
	}
	return c
}

func (c cost) less(d cost) bool {
	return cmp.Or(
		cmp.Compare(c.protected, d.protected),
		cmp.Compare(c.highest, d.highest),
		cmp.Compare(c.priorities, d.priorities),
		cmp.Compare(c.victims, d.victims),
		cmp.Compare(d.surplus, c.surplus),
		cmp.Compare(d.started, c.started),
	) < 0
}

// Chooser picks victims. It reuses its memory from one call to the next.
type Chooser struct {
	Budgets Budgets

	taken, spent spending
	victims      []Candidate
}

// choose returns the candidates that must go, which the trial is left without,
// and false if it would not help to evict them all.
//
// All are taken away, and then each is put back if there is still room: the
// protected first, and the more important before the less.
func (c *Chooser) choose(t Trial, candidates []Candidate) ([]Candidate, bool) {
	for _, v := range candidates {
		t.Remove(v.Pod)
	}
	if !t.Fits() {
		return nil, false
	}
	c.rank(candidates)
	c.victims = c.victims[:0]
	for _, protected := range []bool{true, false} {
		for _, v := range candidates {
			if v.Protected != protected {
				continue
			}
			if t.Add(v.Pod); !t.Fits() {
				t.Remove(v.Pod)
				c.victims = append(c.victims, v)
			}
		}
	}
	return c.victims, true
}

// rank puts the more important candidates first, and marks the protected.
func (c *Chooser) rank(candidates []Candidate) {
	slices.SortFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(b.Role, a.Role), cmp.Compare(a.Pod.Started, b.Pod.Started))
	})
	c.protect(candidates)
}

// charge starts a search with what earlier victims have taken from the budgets.
func (c *Chooser) charge(taken []Candidate) {
	if len(c.Budgets) == 0 {
		return
	}
	c.taken, c.spent = spending{}, spending{}
	for _, v := range taken {
		c.Budgets.spend(c.taken, v.Pod)
	}
}

// protect marks the candidates that their budgets would not cover, if all were to go in order.
func (c *Chooser) protect(candidates []Candidate) {
	if len(c.Budgets) == 0 {
		return
	}
	clear(c.spent)
	maps.Copy(c.spent, c.taken)
	for i := range candidates {
		candidates[i].Protected = c.Budgets.spend(c.spent, candidates[i].Pod)
	}
}
