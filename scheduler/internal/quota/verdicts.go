package quota

import (
	"fmt"
	"iter"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Verdicts yields how each queue that has an object stands, in a cluster that offers these resources.
func (t *Tree) Verdicts(offered sets.Set[v1.ResourceName]) iter.Seq2[string, verdict.Queue] {
	guaranteed := resources.Amounts{}
	for _, q := range t.queues {
		guaranteed.Add(q.guarantee.Demand(), 1)
	}
	return func(yield func(string, verdict.Queue) bool) {
		for name, q := range t.queues {
			if q.defined && !yield(name, q.verdict(guaranteed, offered)) {
				return
			}
		}
	}
}

func (a *Account) verdict(guaranteed resources.Amounts, offered sets.Set[v1.ResourceName]) verdict.Queue {
	headroom := resources.Amounts{}
	for name, limit := range a.capability {
		headroom[name] = max(0, limit-a.otherInstances[name]-a.committed(name))
	}
	allocated := maps.Clone(a.held)
	allocated.Add(a.otherInstances.Demand(), 1)
	v := verdict.Queue{Allocated: allocated.List(), Headroom: headroom.List(), Unoffered: a.unoffered(offered)}
	if a.HasGuarantee() && a.namespaces.Empty() {
		v.OpenGuarantee = "every namespace may use the guarantee, and evict other queues' pods with it; set spec.namespaceSelector to say whose it is"
	}
	for _, s := range a.guarantee.Demand() {
		all, have := resources.Scalar{Name: s.Name, Amount: guaranteed[s.Name]}, resources.Scalar{Name: s.Name, Amount: a.tree.Capacity(s.Name)}
		if all.Amount > have.Amount {
			v.GuaranteeProblem = fmt.Sprintf("the queues' guarantees add up to %s, and the nodes have %s", all, have.Quantity())
			break
		}
	}
	return v
}
