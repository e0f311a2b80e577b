package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// fanOut is the number of queues at the top, and below each of those on the next two levels. The rest are the fourth.
const fanOut = 5

// The pools are the nodes of two of the three sizes.
const (
	cappedType     = "standard-64"
	guaranteedType = "standard-32"
)

// addQueues returns the queues that run work. If there are several, each has caps and
// guarantees, on all nodes and in two pools. The work outgrows those of its own queue in both pools.
func (g *generator) addQueues(w *Workload) (leaves []string) {
	if w.Spec.Queues == 1 {
		w.Groups = append(w.Groups, &v1alpha1.Queue{ObjectMeta: g.meta("", "all")})
		return []string{"all"}
	}
	parents, left := []string{""}, w.Spec.Queues
	for level := 1; level <= 4 && left > 0; level++ {
		size := len(parents) * fanOut
		if level == 4 {
			size = left
		}
		leaves, left = make([]string, size), left-size
		for i := range leaves {
			leaves[i] = fmt.Sprintf("level-%d-%d", level, i)
			w.Groups = append(w.Groups, &v1alpha1.Queue{ObjectMeta: g.meta("", leaves[i]), Spec: w.queueSpec(parents[i%len(parents)], min(size, w.Spec.Templates))})
		}
		parents = leaves
	}
	return leaves
}

// queueSpec is that of one of some queues that share the work.
func (w *Workload) queueSpec(parent string, sharers int) v1alpha1.QueueSpec {
	const meanMilliCPU = 575
	percent := func(n int64) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(int64(w.Spec.Pods/sharers)*meanMilliCPU*n/100, resource.DecimalSI)}
	}
	ofType := func(name string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelInstanceTypeStable: name}}
	}
	return v1alpha1.QueueSpec{Parent: parent, Guarantee: percent(50), Capability: percent(1000), Pools: []v1alpha1.QueuePool{
		{Name: "capped", NodeSelector: ofType(cappedType), Capability: percent(30)},
		{Name: "guaranteed", NodeSelector: ofType(guaranteedType), Guarantee: percent(20), Capability: percent(1000)},
	}}
}

// checkQueues verifies that no queue has passed its cap in the first pool.
func (w *Workload) checkQueues(held []*v1.Pod, outcome Outcome) error {
	queues, inPool := map[string]*v1alpha1.Queue{}, map[string]bool{}
	for _, obj := range w.Groups {
		if q, ok := obj.(*v1alpha1.Queue); ok && len(q.Spec.Pools) > 0 {
			queues[q.Name] = q
		}
	}
	for _, node := range w.Nodes {
		inPool[node.Name] = node.Labels[v1.LabelInstanceTypeStable] == cappedType
	}
	used := map[string]int64{}
	for _, pod := range held {
		for q := queues[pod.Labels[v1alpha1.QueueLabel]]; q != nil && inPool[outcome.nodeOf(pod)]; q = queues[q.Spec.Parent] {
			if used[q.Name] += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue(); used[q.Name] > q.Spec.Pools[0].Capability.Cpu().MilliValue() {
				return fmt.Errorf("pod %s takes queue %s over its cap in a pool", pod.Name, q.Name)
			}
		}
	}
	return nil
}
