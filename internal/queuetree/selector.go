package queuetree

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// PoolKey tells pools apart. It is the same for matchLabels and for the expressions that they stand for.
func PoolKey(nodes *metav1.LabelSelector) string {
	return "{" + Selector(&metav1.LabelSelector{MatchExpressions: requirements(nodes)}).String() + "}"
}

// requirements returns all that a selector asks for, in one form.
func requirements(selector *metav1.LabelSelector) (all []metav1.LabelSelectorRequirement) {
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	return append(all, selector.MatchExpressions...)
}

// Selector selects nothing if it is not valid.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
