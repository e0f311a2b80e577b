package quota

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Verdicts yields how each queue stands, in a cluster that offers these resources.
func (t *Tree) Verdicts(offered sets.Set[v1.ResourceName]) iter.Seq2[string, verdict.Queue] {
	return t.verdictsOn(maps.Values(t.queues), offered)
}

// TakeVerdicts is Verdicts for the queues that exist, and have been charged since the last call.
func (t *Tree) TakeVerdicts(offered sets.Set[v1.ResourceName]) iter.Seq2[string, verdict.Queue] {
	return t.verdictsOn(take(&t.unpublished, unpublished), offered)
}

func (t *Tree) verdictsOn(accounts iter.Seq[*Account], offered sets.Set[v1.ResourceName]) iter.Seq2[string, verdict.Queue] {
	return func(yield func(string, verdict.Queue) bool) {
		t.readMeters()
		for a := range accounts {
			if t.queues[a.Name] == a && !yield(a.Name, a.verdict(offered)) {
				return
			}
		}
	}
}

// ClusterVerdict returns the nodes' capacity as a Capability, and what all pods hold of it.
func (t *Tree) ClusterVerdict() verdict.Queue {
	capacity, held := resources.Amounts{}, resources.Amounts{}
	for _, l := range t.root.ordered {
		if has := l.capacity.value(); has > 0 && !l.pooled {
			capacity[l.name], held[l.name] = has, l.committed.value()
		}
	}
	for _, a := range t.queues {
		for _, l := range a.ordered {
			if a.depth == 1 && capacity[l.name] > 0 {
				held[l.name] = resources.AddTimes(held[l.name], l.committed.value(), 1)
			}
		}
	}
	return verdict.Queue{Amounts: verdict.Amounts{Capability: capacity.QueueList(), Allocated: held.QueueList()}}
}

func (a *Account) verdict(offered sets.Set[v1.ResourceName]) verdict.Queue {
	v := verdict.Queue{Amounts: a.amountsIn(nil), Usage: a.meter.Status(), Headroom: v1.ResourceList{}, Unoffered: a.unoffered(offered), Held: a.fault}
	if a.misplaced > 0 && a.fault == nil && a.Inner() {
		v.Held = &queuetree.Fault{Reason: v1alpha1.ReasonWorkInInnerQueue, Message: a.WhyHeld() + "; the pods that name it wait, and those below it do not"}
	}
	for _, own := range a.ownPools {
		v.Pools = append(v.Pools, verdict.Pool{Name: own.name, Amounts: a.amountsIn(own.pool)})
	}
	slices.SortFunc(v.Pools, func(x, y verdict.Pool) int { return cmp.Compare(x.Name, y.Name) })
	if a.scaled != "" {
		v.Guaranteed, v.GuaranteeProblem = true, &queuetree.Fault{Reason: v1alpha1.ReasonParentTooSmall, Message: a.scaled}
	}
	for _, l := range slices.SortedFunc(slices.Values(a.ordered), func(x, y *line) int { return x.name.Compare(y.name) }) {
		l.judge(&v)
	}
	return v
}

// judge adds what a line has to say, unless an earlier one has said the like.
func (l *line) judge(v *verdict.Queue) {
	if l.capability != Unlimited && !l.pooled {
		v.Headroom[l.name.Value()] = *l.quantity(max(0, l.cap()-l.committed.value()))
	}
	if l.allocated() > l.capability && v.Excess == "" {
		v.Excess = fmt.Sprintf("the queue holds more %s%s than its capability of %s; nothing is evicted for that, and new work that asks for any waits",
			l.name.Value(), l.where(), l.number(l.capability))
	}
	if l.promised == 0 {
		return
	}
	v.Guaranteed = true
	if all, have := l.root.promised, l.root.capacity.value(); all > have && v.GuaranteeProblem == nil {
		v.GuaranteeProblem = &queuetree.Fault{
			Reason: v1alpha1.ReasonClusterTooSmall, Message: fmt.Sprintf("the queues' guarantees add up to %s, and the nodes have %s", l.describe(all), l.number(have)),
		}
	}
	stated := len(l.account.queue.Spec.Guarantee) > 0 || slices.ContainsFunc(l.account.queue.Spec.Pools, func(p v1alpha1.QueuePool) bool { return len(p.Guarantee) > 0 })
	if l.account.open && stated {
		v.OpenGuarantee = "every namespace may use the guarantee, and evict other queues' pods with it; set spec.namespaceSelector to say whose it is"
	}
}

// amountsIn returns those in a pool, or with nil, on all nodes.
func (a *Account) amountsIn(pool *Pool) verdict.Amounts {
	amounts, key := verdict.Amounts{Allocated: v1.ResourceList{}}, ""
	if pool != nil {
		key = pool.key
	}
	set := func(list *v1.ResourceList, l *line, amount int64) {
		if *list == nil {
			*list = v1.ResourceList{}
		}
		(*list)[l.name.Value()] = *l.quantity(amount)
	}
	for _, l := range a.ordered {
		if l.name.Pool() != key {
			continue
		}
		if l.allocated() > 0 {
			set(&amounts.Allocated, l, l.allocated())
		}
		if l.guarantee > 0 {
			set(&amounts.Guarantee, l, l.guarantee)
		}
		if l.capability != Unlimited {
			set(&amounts.Capability, l, l.capability)
		}
		if borrowed := l.borrowed(); borrowed > 0 {
			set(&amounts.Borrowed, l, borrowed)
		}
	}
	return amounts
}
