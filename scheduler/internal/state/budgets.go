package state

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budgets are the PodDisruptionBudgets, by namespace and in the order of their names.
type Budgets map[string][]Budget

// Budget is a PodDisruptionBudget with its selector parsed.
type Budget struct {
	*policyv1.PodDisruptionBudget
	Selector labels.Selector
}

func (b Budgets) set(pdb *policyv1.PodDisruptionBudget, exists bool) {
	list := b[pdb.Namespace]
	i, found := slices.BinarySearchFunc(list, pdb.Name, func(x Budget, name string) int { return cmp.Compare(x.Name, name) })
	if found {
		list = slices.Delete(list, i, i+1)
	}
	// As in kube-scheduler, a selector that is empty or does not parse protects no pod.
	if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); exists && err == nil && !selector.Empty() {
		list = slices.Insert(list, i, Budget{pdb, selector})
	}
	if len(list) == 0 {
		delete(b, pdb.Namespace)
	} else {
		b[pdb.Namespace] = list
	}
}
