package share

import (
	"fmt"
	"iter"
	"maps"
	"math"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const unlimited = math.MaxInt64

// Capped reports whether the queue has a capability.
func (q *Queue) Capped() bool { return len(q.capability) > 0 }

// Limited reports whether Allows can be false for the queue.
func (q *Queue) Limited() bool { return q.Capped() || !q.reclaimable }

// Allows reports whether a queue may take on a demand, once it has given up freed.
func (l *Ledger) Allows(q *Queue, demand cluster.Demand, freed cluster.Amounts) bool {
	_, over := l.excess(q, demand, freed)
	return !over
}

// Room returns how much more of a resource a queue may take on, once it has given up freed.
func (l *Ledger) Room(q *Queue, name cluster.ResourceName, freed cluster.Amounts) int64 {
	limit := l.limit(q, name)
	if limit == unlimited {
		return unlimited
	}
	return limit - (q.committed(name) - freed[name])
}

func (l *Ledger) excess(q *Queue, demand cluster.Demand, freed cluster.Amounts) (cluster.Scalar, bool) {
	if q.Limited() {
		for _, s := range demand {
			if s.Amount > l.Room(q, s.Name, freed) {
				return s, true
			}
		}
	}
	return cluster.Scalar{}, false
}

// WhyNot says why Allows is false.
func (l *Ledger) WhyNot(q *Queue, demand cluster.Demand) string {
	s, over := l.excess(q, demand, nil)
	if !over {
		return fmt.Sprintf("queue %s is at its capability", q.Name)
	}
	abroad := q.abroad[s.Name]
	limit, kind := l.limit(q, s.Name)+abroad, "its capability"
	if capability, capped := q.capability[s.Name]; !capped || limit < capability {
		kind = "all that it may hold beside other queues' guarantees, as it is not reclaimable"
	}
	quantity := func(amount int64) fmt.Stringer { return cluster.Scalar{Name: s.Name, Amount: amount}.Quantity() }
	return fmt.Sprintf("queue %s is full: %s more %s would pass %s, %s (%s in use)",
		q.Name, s.Quantity(), s.Name.Value(), quantity(limit), kind, quantity(q.committed(s.Name)+abroad))
}

func (l *Ledger) limit(q *Queue, name cluster.ResourceName) int64 {
	limit, capped := q.capability[name]
	if limit -= q.abroad[name]; !capped {
		limit = unlimited
	}
	if q.reclaimable {
		return limit
	}
	// What such a queue takes cannot be had back, so it leaves room for every
	// guarantee, after what others of its kind already hold.
	room, guaranteed := l.capacity[name], false
	for _, other := range l.queues {
		if other == q {
			continue
		}
		kept := other.guarantee[name]
		guaranteed = guaranteed || kept > 0
		if !other.reclaimable {
			kept = max(kept, other.committed(name))
		}
		room -= kept
	}
	if !guaranteed {
		return limit
	}
	return min(limit, max(room, q.guarantee[name]))
}

// Verdicts yields how each queue that has an object stands.
func (l *Ledger) Verdicts() iter.Seq2[string, verdict.Queue] {
	guaranteed := cluster.Amounts{}
	for _, q := range l.queues {
		guaranteed.Add(q.guarantee.Demand(), 1)
	}
	return func(yield func(string, verdict.Queue) bool) {
		for name, q := range l.queues {
			if q.defined && !yield(name, l.verdictOn(q, guaranteed)) {
				return
			}
		}
	}
}

func (l *Ledger) verdictOn(q *Queue, guaranteed cluster.Amounts) verdict.Queue {
	headroom := cluster.Amounts{}
	for name, limit := range q.capability {
		headroom[name] = max(0, limit-q.abroad[name]-q.committed(name))
	}
	allocated := maps.Clone(q.held)
	allocated.Add(q.abroad.Demand(), 1)
	v := verdict.Queue{Allocated: allocated.List(), Headroom: headroom.List()}
	for _, s := range q.guarantee.Demand() {
		all, have := cluster.Scalar{Name: s.Name, Amount: guaranteed[s.Name]}, cluster.Scalar{Name: s.Name, Amount: l.capacity[s.Name]}
		if all.Amount > have.Amount {
			v.GuaranteeProblem = fmt.Sprintf("the queues' guarantees add up to %s %s, and the nodes have %s", all.Quantity(), s.Name.Value(), have.Quantity())
			break
		}
	}
	return v
}
