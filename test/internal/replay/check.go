package replay

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// verdict is what the API server's objects say about a finished replay. It is
// derived without any code of Stencil's, and knows the constraints that a trace
// can express: resources and node affinity.
type verdict struct {
	placed, waiting int
	used, capacity  amounts
	problems        []string
}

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
}

func (r *room) holds(requests amounts) bool {
	for name, n := range requests {
		if n > 0 && r.used[name]+n > r.capacity[name] {
			return false
		}
	}
	return true
}

// check finds overfull nodes, pods on nodes that they exclude, and waiting pods
// that would fit.
func check(nodes []v1.Node, pods []v1.Pod) verdict {
	v := verdict{used: amounts{}, capacity: amounts{}}
	rooms := make([]*room, len(nodes))
	byName := map[string]*room{}
	for i := range nodes {
		rooms[i] = &room{node: &nodes[i], used: amounts{}, capacity: amountsOf(nodes[i].Status.Allocatable)}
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

func (v *verdict) checkPlaced(pod *v1.Pod, r *room) {
	v.placed++
	if r == nil {
		v.problemf("pod %s is bound to %s, which does not exist", pod.Name, pod.Spec.NodeName)
		return
	}
	r.used.add(requestsOf(pod))
	if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(r.node); !ok {
		v.problemf("pod %s is bound to %s, which its node affinity excludes", pod.Name, r.node.Name)
	}
}

func (v *verdict) checkNode(r *room) {
	v.used.add(r.used)
	v.capacity.add(r.capacity)
	for _, name := range slices.Sorted(maps.Keys(r.used)) {
		if r.used[name] > r.capacity[name] {
			v.problemf("node %s is overfull: %s of %s %s", r.node.Name,
				resource.NewScaledQuantity(r.used[name], scale(name)), resource.NewScaledQuantity(r.capacity[name], scale(name)), name)
		}
	}
}

func (v *verdict) checkWaiting(pod *v1.Pod, rooms []*room) {
	v.waiting++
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

func (v *verdict) problemf(format string, args ...any) {
	v.problems = append(v.problems, fmt.Sprintf(format, args...))
}
