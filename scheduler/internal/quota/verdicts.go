package quota

import (
	"fmt"
	"iter"
	"maps"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Verdicts yields how each queue that has an object stands.
func (t *Tree) Verdicts() iter.Seq2[string, verdict.Queue] {
	guaranteed := resources.Amounts{}
	for _, q := range t.queues {
		guaranteed.Add(q.guarantee.Demand(), 1)
	}
	return func(yield func(string, verdict.Queue) bool) {
		for name, q := range t.queues {
			if q.defined && !yield(name, q.verdict(guaranteed)) {
				return
			}
		}
	}
}

func (a *Account) verdict(guaranteed resources.Amounts) verdict.Queue {
	headroom := resources.Amounts{}
	for name, limit := range a.capability {
		headroom[name] = max(0, limit-a.otherInstances[name]-a.committed(name))
	}
	allocated := maps.Clone(a.held)
	allocated.Add(a.otherInstances.Demand(), 1)
	v := verdict.Queue{Allocated: allocated.List(), Headroom: headroom.List()}
	for _, s := range a.guarantee.Demand() {
		all, have := resources.Scalar{Name: s.Name, Amount: guaranteed[s.Name]}, resources.Scalar{Name: s.Name, Amount: a.tree.Capacity(s.Name)}
		if all.Amount > have.Amount {
			v.GuaranteeProblem = fmt.Sprintf("the queues' guarantees add up to %s, and the nodes have %s", all, have.Quantity())
			break
		}
	}
	return v
}
