package preempt

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Budgets are the PodDisruptionBudgets, by namespace and in the order of their names.
type Budgets map[string][]budget

type budget struct {
	*policyv1.PodDisruptionBudget

	selector labels.Selector
}

// Add adds a budget that is not there.
func (b Budgets) Add(pdb *policyv1.PodDisruptionBudget) {
	// As in kube-scheduler, a selector that is empty or does not parse protects no pod.
	if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil && !selector.Empty() {
		i, _ := b.find(pdb)
		b[pdb.Namespace] = slices.Insert(b[pdb.Namespace], i, budget{pdb, selector})
	}
}

// Delete removes a budget.
func (b Budgets) Delete(pdb *policyv1.PodDisruptionBudget) {
	if i, found := b.find(pdb); found {
		b[pdb.Namespace] = slices.Delete(b[pdb.Namespace], i, i+1)
	}
	if len(b[pdb.Namespace]) == 0 {
		delete(b, pdb.Namespace)
	}
}

func (b Budgets) find(pdb *policyv1.PodDisruptionBudget) (int, bool) {
	return slices.BinarySearchFunc(b[pdb.Namespace], pdb.Name, func(x budget, name string) int { return cmp.Compare(x.Name, name) })
}

// spending is how many disruptions one plan has taken from each budget.
type spending map[*policyv1.PodDisruptionBudget]int32

// spend charges a pod's eviction, and reports whether that overdraws a budget.
func (b Budgets) spend(spent spending, p *cluster.Pod) bool {
	if len(p.Cohort.Labels) == 0 {
		return false
	}
	for _, x := range b[p.Cohort.Namespace] {
		if _, charged := x.Status.DisruptedPods[p.Object.Name]; charged || !x.selector.Matches(p.Cohort.Labels) {
			continue
		}
		spent[x.PodDisruptionBudget]++
		if spent[x.PodDisruptionBudget] > x.Status.DisruptionsAllowed {
			return true
		}
	}
	return false
}
