package state

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
)

// budgetLag is how long a budget's status may take to show an eviction.
const budgetLag = 30 * time.Second

// Budgets are the PodDisruptionBudgets, by namespace and in the order of their names.
type Budgets map[string][]*Budget

// Budget is a PodDisruptionBudget with its selector parsed.
type Budget struct {
	*policyv1.PodDisruptionBudget
	Selector labels.Selector
	// left is what the status allowed, less the evictions since. It counts until DoubtedUntil.
	left         int32
	DoubtedUntil time.Time
}

// Covers reports whether evicting a pod of the budget's namespace would spend it.
func (b *Budget) Covers(pod *v1.Pod) bool {
	_, charged := b.Status.DisruptedPods[pod.Name]
	return !charged && b.Selector.Matches(labels.Set(pod.Labels))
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

func (b Budgets) spend(victim *v1.Pod, clock clock.PassiveClock) {
	for _, budget := range b[victim.Namespace] {
		if budget.Covers(victim) {
			now := clock.Now()
			budget.left, budget.DoubtedUntil = budget.Allowed(now)-1, now.Add(budgetLag)
		}
	}
}

func (b Budgets) set(pdb *policyv1.PodDisruptionBudget, exists bool) {
	list, budget := b[pdb.Namespace], &Budget{}
	i, found := slices.BinarySearchFunc(list, pdb.Name, func(x *Budget, name string) int { return cmp.Compare(x.Name, name) })
	if found {
		budget = list[i]
		list = slices.Delete(list, i, i+1)
	}
	if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); exists && err == nil {
		budget.PodDisruptionBudget, budget.Selector = pdb, selector
		list = slices.Insert(list, i, budget)
	}
	if len(list) == 0 {
		delete(b, pdb.Namespace)
	} else {
		b[pdb.Namespace] = list
	}
}
