package upstream

import (
	"cmp"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// DeviceClaimsOf yields, once each, the ResourceClaims that a pod names and that have been made.
func DeviceClaimsOf(pod *v1.Pod) iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		var seen []string
		for i := range pod.Spec.ResourceClaims {
			name := deviceClaimName(pod, &pod.Spec.ResourceClaims[i])
			if name == "" || slices.Contains(seen, name) {
				continue
			}
			if seen = append(seen, name); !yield(types.NamespacedName{Namespace: pod.Namespace, Name: name}) {
				return
			}
		}
	}
}

// DeviceClaim returns a claim with the allocation that it has, or that Reserve holds for it. Either may be nil.
func (p *Plugins) DeviceClaim(name types.NamespacedName) (*resourcev1.ResourceClaim, *resourcev1.AllocationResult) {
	tracker := p.devices.manager.ResourceClaims()
	claim, err := tracker.Get(name.Namespace, name.Name)
	if err != nil {
		return nil, nil
	}
	return claim, cmp.Or(claim.Status.Allocation, tracker.GetPendingAllocation(claim.UID))
}

// ClaimsHeldBy yields a pod's ResourceClaims, also the one that was made for its extended resources.
func (p *Plugins) ClaimsHeldBy(pod *v1.Pod) iter.Seq[*resourcev1.ResourceClaim] {
	return func(yield func(*resourcev1.ResourceClaim) bool) {
		for name := range DeviceClaimsOf(pod) {
			if claim, _ := p.DeviceClaim(name); claim != nil && !yield(claim) {
				return
			}
		}
		if claim := p.inventory.ExtendedClaimOf(pod.UID); claim != nil {
			yield(claim)
		}
	}
}

// IsReservedFor reports whether a claim's status names a pod as its user.
func IsReservedFor(claim *resourcev1.ResourceClaim, pod types.UID) bool {
	return slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod })
}

// withoutDevicesOf takes the devices that only some pods hold out of those that are allocated.
// A device that an earlier member of the gang counts on is listed once more, and so stays.
func (p *Plugins) withoutDevicesOf(allocated []supply.Allocated, gone []*v1.Pod) []supply.Allocated {
	stays := func(user resourcev1.ResourceClaimConsumerReference) bool {
		return !slices.ContainsFunc(gone, func(pod *v1.Pod) bool { return pod.UID == user.UID })
	}
	freed, seen := map[share]int{}, sets.New[types.UID]()
	for _, pod := range gone {
		for claim := range p.ClaimsHeldBy(pod) {
			allocation := cmp.Or(claim.Status.Allocation, p.devices.manager.ResourceClaims().GetPendingAllocation(claim.UID))
			if allocation == nil || seen.Has(claim.UID) || slices.ContainsFunc(claim.Status.ReservedFor, stays) {
				continue
			}
			seen.Insert(claim.UID)
			for _, a := range allocation.Devices.Results {
				if !ptr.Deref(a.AdminAccess, false) {
					freed[shareOf(a)]++
				}
			}
		}
	}
	return slices.DeleteFunc(allocated, func(a supply.Allocated) bool {
		freed[shareOf(a)]--
		return freed[shareOf(a)] >= 0
	})
}
