package gangs

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// amounts are the tests' own sums, in thousandths, of the resources that they use.
type amounts [5]int64

// The indices of amounts.
const (
	cpuAt = iota
	memoryAt
	gpusAt
	podsAt
	devicesAt
)

var (
	resourceAt = [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, fixture.GPU, v1.ResourcePods, deviceClass + ".deviceclass.resource.k8s.io/devices"}
	unlimited  = amounts{1 << 40, 1 << 40, 1 << 40, 1 << 40, 1 << 40}
)

func amountsOf(list v1.ResourceList) amounts { return amounts{}.with(list) }

// with replaces the amounts that a list names.
func (a amounts) with(list v1.ResourceList) amounts {
	for i, name := range resourceAt {
		if quantity, named := list[name]; named {
			if a[i] = quantity.MilliValue(); i == memoryAt {
				a[i] >>= 30
			}
		}
	}
	return a
}

// cut returns the part that these get of what there is, where a sum of such amounts is more. Only CPUs come in fractions.
func (a amounts) cut(has, sum amounts) amounts {
	for i := range a {
		if sum[i] <= has[i] {
			continue
		}
		if a[i] = a[i] * has[i] / sum[i]; i != cpuAt {
			a[i] -= a[i] % 1000
		}
	}
	return a
}

func (a amounts) atLeast(b amounts) amounts { return a.plus(b).minus(a.atMost(b)) }

func (a amounts) atMost(b amounts) amounts {
	for i := range a {
		a[i] = min(a[i], b[i])
	}
	return a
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
