package model

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/internal/hami"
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

// Card names one GPU.
type Card struct{ Node, ID string }

// CardLoads returns what the pods hold of each shared GPU, and the pods whose cards cannot be read.
func CardLoads(pods []*v1.Pod) (loads map[Card]hami.Load, unreadable map[*v1.Pod]error) {
	loads, unreadable = map[Card]hami.Load{}, map[*v1.Pod]error{}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
			continue
		}
		charges, err := hami.Charges(pod)
		if err != nil {
			unreadable[pod] = err
		}
		for _, c := range charges {
			card := Card{pod.Spec.NodeName, c.Card}
			loads[card] = loads[card].Plus(c.Load, 1)
		}
	}
	return loads, unreadable
}
