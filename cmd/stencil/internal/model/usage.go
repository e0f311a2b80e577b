package model

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Add adds a list of resources to a sum.
func Add(sum, list v1.ResourceList) {
	for name, amount := range list {
		total := sum[name]
		total.Add(amount)
		sum[name] = total
	}
}

// Names returns the resources of a list: CPU and memory, and then the others by name.
func Names(list v1.ResourceList) []v1.ResourceName {
	first := map[v1.ResourceName]int{v1.ResourceCPU: -2, v1.ResourceMemory: -1}
	return slices.SortedFunc(maps.Keys(list), func(a, b v1.ResourceName) int { return cmp.Or(cmp.Compare(first[a], first[b]), cmp.Compare(a, b)) })
}
