package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Verdict is what the objects say about a trace that has been placed. It is
// derived without any code of Stencil's, and knows the constraints that a trace
// can express: resources, parts of GPUs and node affinity.
type Verdict struct {
	Placed, Waiting int
	// CPU is in millicores, and GPUs are in percent of a card.
	CPU, GPUs Use
	Problems  []string
}

// Use is how much of a resource is allocated.
type Use struct{ Allocated, Capacity int64 }

// amounts are in thousandths for CPU, and in whole units for the rest.
type amounts map[v1.ResourceName]int64

func amountsOf(list v1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.ScaledValue(scale(name))
	}
	return a
}

func scale(name v1.ResourceName) resource.Scale {
	if name == v1.ResourceCPU {
		return resource.Milli
	}
	return 0
}

func requestsOf(pod *v1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[v1.ResourcePods] = 1
	return requests
}

func (a amounts) add(other amounts) {
	for name, n := range other {
		a[name] += n
	}
}

type room struct {
	node           *v1.Node
	used, capacity amounts
	cards          cardRoom
}

// counts reports whether a resource is an amount of the node's, and not of a card's.
func (r *room) counts(name v1.ResourceName) bool {
	return r.cards == nil || name != gpuPercent && name != gpuCores
}

func (r *room) holds(requests amounts) bool {
	for name, n := range requests {
		if n > 0 && r.counts(name) && r.used[name]+n > r.capacity[name] {
			return false
		}
	}
	return r.cards == nil || r.cards.holds(requests)
}

// Check finds overfull nodes and cards, pods on nodes that they exclude, and waiting pods
// that would fit.
func Check(nodes []v1.Node, pods []v1.Pod) Verdict {
	var v Verdict
	rooms := make([]*room, len(nodes))
	byName := map[string]*room{}
	for i := range nodes {
		cards, err := cardRoomOf(&nodes[i])
		if err != nil {
			v.problemf("node %s: %v", nodes[i].Name, err)
		}
		rooms[i] = &room{node: &nodes[i], cards: cards, used: amounts{}, capacity: amountsOf(nodes[i].Status.Allocatable)}
		byName[nodes[i].Name] = rooms[i]
	}
	var waiting []*v1.Pod
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName == "" {
			waiting = append(waiting, pod)
		} else {
			v.checkPlaced(pod, byName[pod.Spec.NodeName])
		}
	}
	for _, r := range rooms {
		v.checkNode(r)
	}
	for _, pod := range waiting {
		v.checkWaiting(pod, rooms)
	}
	return v
}

func (v *Verdict) checkPlaced(pod *v1.Pod, r *room) {
	v.Placed++
	if r == nil {
		v.problemf("pod %s is bound to %s, which does not exist", pod.Name, pod.Spec.NodeName)
		return
	}
	requests := requestsOf(pod)
	r.used.add(requests)
	v.GPUs.Allocated += requests[GPU] * percentOf(requests)
	if pod.Status.Phase == v1.PodFailed {
		v.problemf("pod %s has failed: %s", pod.Name, pod.Status.Message)
	}
	if r.cards != nil {
		if err := r.cards.take(pod, requests); err != nil {
			v.problemf("pod %s %v", pod.Name, err)
		}
	}
	if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(r.node); !ok {
		v.problemf("pod %s is bound to %s, which its node affinity excludes", pod.Name, r.node.Name)
	}
}

func (v *Verdict) checkNode(r *room) {
	v.CPU.Allocated += r.used[v1.ResourceCPU]
	v.CPU.Capacity += r.capacity[v1.ResourceCPU]
	v.GPUs.Capacity += 100 * cmp.Or(int64(len(r.cards)), r.capacity[GPU])
	for _, name := range slices.Sorted(maps.Keys(r.used)) {
		if r.counts(name) && r.used[name] > r.capacity[name] {
			v.problemf("node %s is overfull: %s of %s %s", r.node.Name,
				resource.NewScaledQuantity(r.used[name], scale(name)), resource.NewScaledQuantity(r.capacity[name], scale(name)), name)
		}
	}
}

func (v *Verdict) checkWaiting(pod *v1.Pod, rooms []*room) {
	v.Waiting++
	requests, affinity := requestsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, r := range rooms {
		if !r.holds(requests) {
			continue
		}
		if ok, _ := affinity.Match(r.node); ok {
			v.problemf("pod %s waits, but would fit on %s", pod.Name, r.node.Name)
			return
		}
	}
}

func (v *Verdict) problemf(format string, args ...any) {
	v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
}
