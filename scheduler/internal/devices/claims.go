package devices

import (
	"cmp"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// OfClaim returns what a claim has been allocated. Until then, it returns the least that it will be.
func (c *Catalog) OfClaim(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult) resources.Demand {
	if allocation == nil {
		return c.leastOf(claim)
	}
	sum := resources.Amounts{}
	for _, result := range allocation.Devices.Results {
		r, found := RequestOf(claim, result.Request)
		if !found || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		if len(result.ConsumedCapacity) > 0 {
			r.Capacity = &resourcev1.CapacityRequirements{Requests: result.ConsumedCapacity}
		}
		c.add(sum, r, 1, c.PartOf(&result))
	}
	return sum.Demand()
}

// PartOf is 1, or for a device that several claims share, the largest part that one has of any capacity.
func (c *Catalog) PartOf(result *resourcev1.DeviceRequestAllocationResult) float64 {
	if len(result.ConsumedCapacity) == 0 {
		return 1
	}
	var part float64
	for _, s := range current(c.pools[poolID{result.Driver, result.Pool}]) {
		i := slices.IndexFunc(s.Spec.Devices, func(d resourcev1.Device) bool { return d.Name == result.Device })
		if i < 0 {
			continue
		}
		for name, consumed := range result.ConsumedCapacity {
			if all := s.Spec.Devices[i].Capacity[name].Value; all.Sign() > 0 {
				part = max(part, consumed.AsApproximateFloat64()/all.AsApproximateFloat64())
			}
		}
	}
	return min(cmp.Or(part, 1), 1)
}

// RequestOf returns the request, or the alternative of one, that an allocation's result names.
func RequestOf(claim *resourcev1.ResourceClaim, name string) (resourcev1.DeviceSubRequest, bool) {
	name, choice, _ := strings.Cut(name, "/")
	for _, request := range claim.Spec.Devices.Requests {
		if request.Name != name {
			continue
		}
		for _, r := range alternativesOf(request) {
			if r.Name == choice {
				return r, true
			}
		}
	}
	return resourcev1.DeviceSubRequest{}, false
}

// alternativesOf gives an exact request as its one alternative, which has no name.
func alternativesOf(request resourcev1.DeviceRequest) []resourcev1.DeviceSubRequest {
	if r := request.Exactly; r != nil {
		return []resourcev1.DeviceSubRequest{{DeviceClassName: r.DeviceClassName, Count: r.Count, Capacity: r.Capacity}}
	}
	return request.FirstAvailable
}

func (c *Catalog) leastOf(claim *resourcev1.ResourceClaim) resources.Demand {
	sum := resources.Amounts{}
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil && ptr.Deref(request.Exactly.AdminAccess, false) {
			continue
		}
		var least resources.Amounts
		for _, r := range alternativesOf(request) {
			own := resources.Amounts{}
			c.add(own, r, r.Count, c.leastPart(r.Capacity))
			if least == nil {
				least = own
			}
			for name := range least {
				least[name] = min(least[name], own[name])
			}
		}
		for name, amount := range least {
			sum[name] = resources.AddTimes(sum[name], amount, 1)
		}
	}
	return sum.Demand()
}

func (c *Catalog) noteShared(s *resourcev1.ResourceSlice) {
	for _, d := range s.Spec.Devices {
		if !ptr.Deref(d.AllowMultipleAllocations, false) {
			continue
		}
		for name, capacity := range d.Capacity {
			key := withoutDomain(name)
			c.largest[key] = max(c.largest[key], capacity.Value.AsApproximateFloat64())
		}
	}
}

func withoutDomain(name resourcev1.QualifiedName) string { return path.Base(string(name)) }

// leastPart is at most PartOf, for any device that a request may get.
func (c *Catalog) leastPart(wanted *resourcev1.CapacityRequirements) (part float64) {
	for name, amount := range ptr.Deref(wanted, resourcev1.CapacityRequirements{}).Requests {
		if largest := c.largest[withoutDomain(name)]; largest > 0 {
			part = max(part, amount.AsApproximateFloat64()/largest)
		}
	}
	return min(cmp.Or(part, 1), 1)
}

// add counts some devices of a request. The number is 0 for all that a node has, which is at least one.
func (c *Catalog) add(sum resources.Amounts, r resourcev1.DeviceSubRequest, devices int64, partOfEach float64) {
	one := c.one(r.DeviceClassName)
	for i, s := range one {
		if s.Name == resources.Cards {
			one[i].Amount = max(1, int64(partOfEach*resources.WholeCard))
		}
	}
	if r.Capacity != nil {
		capacities := v1.ResourceList{}
		for name, amount := range r.Capacity.Requests {
			capacities[deviceclass.Capacity(r.DeviceClassName, string(name))] = amount
		}
		one = append(one, resources.AmountsOf(capacities).Demand()...)
	}
	for _, s := range one {
		sum[s.Name] = resources.AddTimes(sum[s.Name], max(0, s.Amount), int(max(1, devices)))
	}
}

// Beside returns what else an amount of one of a class's names counts for.
func (c *Catalog) Beside(class string, s resources.Scalar) (others resources.Demand) {
	for _, other := range c.one(class) {
		// A request for GPUs has its Cards already.
		if other.Name != s.Name && (other.Name != resources.Cards || s.Name != resources.GPUs) {
			others = append(others, resources.Scalar{Name: other.Name, Amount: resources.AddTimes(0, other.Amount, int(s.Amount))})
		}
	}
	return others
}
