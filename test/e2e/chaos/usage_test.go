package chaos

import (
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const allocatedAnnotation = "hami.io/vgpu-devices-allocated"

// usage is what the load's pods hold. Each has one container, and one card at most.
type usage struct {
	milliCPU      map[string]int // by node
	cards         map[string]slice
	batchMilliCPU int
	// misdealt is a GPU pod that does not have what it asked for, on a card of its node.
	misdealt *v1.Pod
}

func holdsRoom(pod *v1.Pod) bool { return harness.Bound(pod) && pod.Status.Phase != v1.PodFailed }

func usageOf(pods []*v1.Pod) usage {
	u := usage{milliCPU: map[string]int{}, cards: map[string]slice{}}
	for _, pod := range pods {
		if !holdsRoom(pod) {
			continue
		}
		resources := pod.Spec.Containers[0].Resources
		cpu := int(resources.Requests.Cpu().MilliValue())
		u.milliCPU[pod.Spec.NodeName] += cpu
		if pod.Labels[v1alpha1.QueueLabel] == batchQueue {
			u.batchMilliCPU += cpu
		}
		memory, cores := resources.Limits["nvidia.com/gpumem"], resources.Limits["nvidia.com/gpucores"]
		if memory.IsZero() {
			continue
		}
		card, rest, _ := strings.Cut(pod.Annotations[allocatedAnnotation], ",")
		if !strings.HasPrefix(card, "GPU-"+pod.Spec.NodeName) || rest != fmt.Sprintf("NVIDIA,%d,%d:;", memory.Value(), cores.Value()) {
			u.misdealt = pod
		}
		held := u.cards[card]
		u.cards[card] = slice{held.slots + 1, held.memory + int(memory.Value()), held.cores + int(cores.Value())}
	}
	return u
}

func (u usage) overfull() error {
	for node, cpu := range u.milliCPU {
		if cpu > nodeMilliCPU {
			return fmt.Errorf("node %s is overfull, with %dm CPU", node, cpu)
		}
	}
	for card, held := range u.cards {
		if held.slots > wholeCard.slots || held.memory > wholeCard.memory || held.cores > wholeCard.cores {
			return fmt.Errorf("card %s is overfull, with %+v", card, held)
		}
	}
	if u.batchMilliCPU > batchCap**scale*1000 {
		return fmt.Errorf("queue %s is overfull, with %dm CPU", batchQueue, u.batchMilliCPU)
	}
	if pod := u.misdealt; pod != nil {
		return fmt.Errorf("%s on %s has the cards %q", pod.Name, pod.Spec.NodeName, pod.Annotations[allocatedAnnotation])
	}
	return nil
}

// roomFor returns how many more of a workload's pods fit.
func (u usage) roomFor(w workload, nodes []*v1.Node) (room int) {
	for _, node := range nodes {
		if node.Labels["pool"] != w.pool() {
			continue
		}
		onNode := (nodeMilliCPU - u.milliCPU[node.Name]) / w.milliCPU
		if w.gpu.slots > 0 {
			onCards := 0
			for i := range cardsOnANode {
				held := u.cards[cardID(node.Name, i)]
				onCards += min(wholeCard.slots-held.slots, (wholeCard.memory-held.memory)/w.gpu.memory, (wholeCard.cores-held.cores)/w.gpu.cores)
			}
			onNode = min(onNode, onCards)
		}
		room += onNode
	}
	if w.queue == batchQueue {
		room = min(room, (batchCap**scale*1000-u.batchMilliCPU)/w.milliCPU)
	}
	return room
}

// holdsSlice gives a pod a part of a node's first card.
func holdsSlice(node string, memory, cores int) fixture.PodOption {
	return func(pod *v1.Pod) {
		fixture.On(node)(pod)
		fixture.Requests("nvidia.com/gpu", "1")(pod)
		fixture.Requests("nvidia.com/gpumem", strconv.Itoa(memory))(pod)
		fixture.Requests("nvidia.com/gpucores", strconv.Itoa(cores))(pod)
		pod.Annotations = map[string]string{allocatedAnnotation: fmt.Sprintf("%s,NVIDIA,%d,%d:;", cardID(node, 0), memory, cores)}
	}
}
