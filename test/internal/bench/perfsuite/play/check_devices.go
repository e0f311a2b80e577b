package play

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1"
)

// checkDevices verifies that no device, capacity or counter is given out more than it can be.
func (s *state) checkDevices() error {
	type device struct{ driver, pool, name string }
	// An amount is a capacity of a device or a counter of a set. With no name it is the device itself.
	type amount struct {
		of   device
		name string
	}
	one := resource.MustParse("1")
	left, counters := map[amount]resource.Quantity{}, map[device][]resourceapi.DeviceCounterConsumption{}
	for _, slice := range s.slices {
		named := func(name string) device { return device{slice.Spec.Driver, slice.Spec.Pool.Name, name} }
		for _, d := range slice.Spec.Devices {
			left[amount{of: named(d.Name)}], counters[named(d.Name)] = one, d.ConsumesCounters
			for name, capacity := range d.Capacity {
				left[amount{named(d.Name), string(name)}] = capacity.Value
			}
		}
		for _, set := range slice.Spec.SharedCounters {
			for name, counter := range set.Counters {
				left[amount{named(set.Name), name}] = counter.Value
			}
		}
	}

	use := func(a amount, quantity resource.Quantity) {
		rest := left[a].DeepCopy()
		rest.Sub(quantity)
		left[a] = rest
	}
	for i := range s.claims {
		for _, result := range devicesOf(&s.claims[i]) {
			d := device{result.Driver, result.Pool, result.Device}
			if result.ShareID == nil {
				use(amount{of: d}, one)
			}
			for name, quantity := range result.ConsumedCapacity {
				use(amount{d, string(name)}, quantity)
			}
			for _, set := range counters[d] {
				for name, counter := range set.Counters {
					use(amount{device{d.driver, d.pool, set.CounterSet}, name}, counter.Value)
				}
			}
			delete(counters, d) // A shared device uses its counters once.
		}
	}
	for a, rest := range left {
		if rest.Sign() < 0 {
			return fmt.Errorf("%s of the pool %s is overbooked", a.of.name, a.of.pool)
		}
	}
	return nil
}

// checkClaims verifies that each bound pod has its devices, and can reach them.
func (s *state) checkClaims(held map[*v1.Node][]*v1.Pod) error {
	reserved := map[types.UID][]*resourceapi.AllocationResult{}
	for _, claim := range s.claims {
		for _, user := range claim.Status.ReservedFor {
			reserved[user.UID] = append(reserved[user.UID], claim.Status.Allocation)
		}
	}
	for node, pods := range held {
		for _, pod := range pods {
			wanted := len(pod.Spec.ResourceClaims)
			if pod.Status.ExtendedResourceClaimStatus != nil {
				wanted++
			}
			if len(reserved[pod.UID]) < wanted {
				return fmt.Errorf("pod %s is bound without its devices", pod.Name)
			}
			for _, allocation := range reserved[pod.UID] {
				if ok, _ := corev1.MatchNodeSelectorTerms(node, allocation.NodeSelector); !ok && allocation.NodeSelector != nil {
					return fmt.Errorf("pod %s is on %s, and its devices are not", pod.Name, node.Name)
				}
			}
		}
	}
	return nil
}
