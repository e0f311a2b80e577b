package nodeshard

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// amounts are in millicores for CPU, and otherwise in the resource's own unit.
type amounts = map[v1.ResourceName]int64

func amountsOf(list v1.ResourceList) amounts {
	all := make(amounts, len(list)+1)
	for name, quantity := range list {
		if name == v1.ResourceCPU {
			all[name] = quantity.MilliValue()
		} else {
			all[name] = quantity.Value()
		}
	}
	return all
}

// loadOf returns the node on which a pod holds room, if any, and how much.
func loadOf(pod *v1.Pod) (node string, load amounts) {
	if pod == nil || pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
		return "", nil
	}
	load = amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	load[v1.ResourcePods] = 1
	// The pod's list of cards is not read, since its owner can edit that. A percentage stays one until its node is known.
	if r := hami.RequestOf(pod); r != nil {
		fixed := r.Peak(func(i int) hami.Load { return hami.Load{Memory: r.Containers[i].Memory * r.Containers[i].Cards} })
		all := r.On(100) // On such cards a percent is one MiB.
		load[hami.ResourceMemory], load[hami.ResourceMemoryPercent], load[hami.ResourceCores] = fixed.Memory, all.Memory-fixed.Memory, all.Cores
	}
	return pod.Spec.NodeName, load
}

// countPercentages brings the requested GPU memory in line with the percentages, as parts of the node's average card.
func (n *node) countPercentages() {
	memory := n.Requested[hami.ResourceMemoryPercent] * n.Allocatable[hami.ResourceMemory] / max(1, n.Allocatable[hami.ResourceMemoryPercent])
	n.Requested[hami.ResourceMemory] += memory - n.percentMemory
	n.percentMemory = memory
}

// capacityOf adds the memory and cores of shared GPUs, which only an annotation gives.
func capacityOf(node *v1.Node) amounts {
	capacity := amountsOf(node.Status.Allocatable)
	if cards, _ := hami.CardsOf(node); len(cards) > 0 {
		capacity[hami.ResourceMemory], capacity[hami.ResourceCores] = 0, 0
		capacity[hami.ResourceMemoryPercent] = 100 * int64(len(cards))
		for _, card := range cards {
			capacity[hami.ResourceMemory] += card.Memory
			capacity[hami.ResourceCores] += card.Cores
		}
	}
	return capacity
}

// closingTaints keep ordinary pods off a node. Any other may be one that a shard's pods tolerate.
var closingTaints = []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable, "node-role.kubernetes.io/control-plane"}

func isClosed(node *v1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool {
		return t.Effect != v1.TaintEffectPreferNoSchedule && slices.Contains(closingTaints, t.Key)
	})
}
