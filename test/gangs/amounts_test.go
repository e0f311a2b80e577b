package gangs

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// amounts are the tests' own sums, in thousandths, of the resources that they use.
type amounts [5]int64

// The indices of amounts. Queues know of those before devices.
const (
	cpuAt = iota
	memoryAt
	gpusAt
	podsAt
	devicesAt
)

func amountsOf(list v1.ResourceList) amounts {
	gpus := list[fixture.GPU]
	return amounts{cpuAt: list.Cpu().MilliValue(), memoryAt: list.Memory().MilliValue() >> 30, gpusAt: gpus.MilliValue(), podsAt: list.Pods().MilliValue()}
}

func demandOf(pods ...*v1.Pod) (sum amounts) {
	for _, pod := range pods {
		demand := amountsOf(pod.Spec.Containers[0].Resources.Requests)
		demand[podsAt] = 1000
		if hasOwnDevice(pod) {
			demand[devicesAt] = 1000
		}
		sum = sum.plus(demand)
	}
	return sum
}

func (w *world) capacityOf(node *v1.Node) amounts {
	capacity := amountsOf(node.Status.Allocatable)
	if w.objects[keyOf(fixture.Devices(node.Name, 0))] != nil {
		capacity[devicesAt] = 1000
	}
	return capacity
}

func (a amounts) plus(b amounts) amounts {
	for i := range a {
		a[i] += b[i]
	}
	return a
}

func (a amounts) minus(b amounts) amounts {
	for i := range a {
		a[i] -= b[i]
	}
	return a
}

// within looks only at the resources of which there is some.
func (a amounts) within(room amounts) bool {
	for i := range a {
		if a[i] > 0 && a[i] > room[i] {
			return false
		}
	}
	return true
}
