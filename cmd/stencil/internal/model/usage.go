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

// CardLoads returns what the pods hold of each shared GPU, and the pods whose cards are not known.
func CardLoads(nodes []*v1.Node, pods []*v1.Pod) (loads map[Card]hami.Load, unlisted map[*v1.Pod]error) {
	loads, unlisted = map[Card]hami.Load{}, map[*v1.Pod]error{}
	cardsOn := map[string][]hami.Card{}
	for _, node := range nodes {
		cardsOn[node.Name], _ = hami.CardsOf(node) // With a malformed annotation it has none.
	}
	for _, pod := range pods {
		request, cards := hami.RequestOf(pod), cardsOn[pod.Spec.NodeName]
		if request == nil || len(cards) == 0 || podutil.IsPodTerminal(pod) {
			continue
		}
		charges, err := request.ChargesOf(pod, cards)
		if err != nil {
			unlisted[pod] = err
		}
		for _, c := range charges {
			card := Card{pod.Spec.NodeName, c.Card}
			loads[card] = loads[card].Plus(c.Load, 1)
		}
	}
	return loads, unlisted
}
