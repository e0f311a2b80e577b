package state

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/scheduler/internal/labelindex"
)

// budgetLag is how long a budget's status may take to show an eviction.
const budgetLag = 30 * time.Second

// Budgets are the PodDisruptionBudgets. Their zero value is empty.
type Budgets struct {
	byName map[types.NamespacedName]*Budget
	index  labelindex.Selectors[*Budget]
}

// Budget is a PodDisruptionBudget with its selector parsed.
type Budget struct {
	*policyv1.PodDisruptionBudget
	Selector labels.Selector
	// left is what the status allowed, less the evictions since. It counts until DoubtedUntil.
	left         int32
	DoubtedUntil time.Time

	entry labelindex.Entry[*Budget]
}

// Empty reports whether there is no budget.
func (b *Budgets) Empty() bool { return len(b.byName) == 0 }

// Selecting returns the budgets that select a pod, in the order of their names.
func (b *Budgets) Selecting(pod *v1.Pod) (budgets []*Budget) {
	for budget := range b.index.MaybeOf(pod.Namespace, pod.Labels) {
		if budget.Namespace == pod.Namespace && budget.Selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, budget)
		}
	}
	slices.SortFunc(budgets, func(x, y *Budget) int { return cmp.Compare(x.Name, y.Name) })
	return budgets
}

// Charged reports whether the budget already counts a pod as disrupted.
func (b *Budget) Charged(pod *v1.Pod) bool {
	_, charged := b.Status.DisruptedPods[pod.Name]
	return charged
}

// Allowed returns how many more pods may go. A status that has not caught up with its spec allows none.
func (b *Budget) Allowed(now time.Time) int32 {
	switch {
	case b.Status.ObservedGeneration < b.Generation:
		return 0
	case now.Before(b.DoubtedUntil):
		return min(b.left, b.Status.DisruptionsAllowed)
	default:
		return b.Status.DisruptionsAllowed
	}
}

func (b *Budgets) spend(victim *v1.Pod, clock clock.PassiveClock) {
	for _, budget := range b.Selecting(victim) {
		if !budget.Charged(victim) {
			now := clock.Now()
			budget.left, budget.DoubtedUntil = budget.Allowed(now)-1, now.Add(budgetLag)
		}
	}
}

func (b *Budgets) set(pdb *policyv1.PodDisruptionBudget, exists bool) {
	name := types.NamespacedName{Namespace: pdb.Namespace, Name: pdb.Name}
	budget := cmp.Or(b.byName[name], &Budget{})
	b.index.Remove(budget.entry)
	delete(b.byName, name)
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if !exists || err != nil {
		return
	}
	if b.byName == nil {
		b.byName = map[types.NamespacedName]*Budget{}
	}
	budget.PodDisruptionBudget, budget.Selector, b.byName[name] = pdb, selector, budget
	budget.entry = b.index.Add(budget, labelindex.Selection{Namespace: pdb.Namespace, Selector: selector})
}
