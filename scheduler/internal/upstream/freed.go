package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// BeginClaimsOnceEnded is BeginClaims with the devices counted as free that are held only
// by pods that will end, whom it returns. Such claims may be reserved, but never bound.
func (p *Plugins) BeginClaimsOnceEnded(ctx context.Context, pod *v1.Pod, ends func(types.UID) bool) (*Claims, sets.Set[types.UID], *fwk.Status) {
	freed, holders := p.devices.freedOnceEnded(ends)
	p.devices.freed = freed
	defer func() { p.devices.freed = nil }()
	claims, status := p.BeginClaims(ctx, pod)
	if !claims.HasDevices() {
		holders = nil
	}
	return claims, holders, status
}

func (d *devices) freedOnceEnded(ends func(types.UID) bool) (freed []resourcev1.DeviceRequestAllocationResult, holders sets.Set[types.UID]) {
	tracker := d.manager.ResourceClaims()
	all, _ := tracker.List() // It reads a cache, and cannot fail.
	holders, promised := sets.New[types.UID](), sets.New[structured.DeviceID]()
	stays := func(user resourcev1.ResourceClaimConsumerReference) bool { return !ends(user.UID) }
	for _, claim := range all {
		if pending := tracker.GetPendingAllocation(claim.UID); pending != nil {
			for _, result := range pending.Devices.Results {
				promised.Insert(idOf(result))
			}
		} else if users := claim.Status.ReservedFor; claim.Status.Allocation != nil && len(users) > 0 && !slices.ContainsFunc(users, stays) {
			freed = append(freed, claim.Status.Allocation.Devices.Results...)
			for _, user := range users {
				holders.Insert(user.UID)
			}
		}
	}
	// An earlier member of the pod's gang may count on one of them already.
	return slices.DeleteFunc(freed, func(r resourcev1.DeviceRequestAllocationResult) bool {
		return r.ShareID == nil && promised.Has(idOf(r))
	}), holders
}

func idOf(r resourcev1.DeviceRequestAllocationResult) structured.DeviceID {
	return structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
}

// managerWithFreed is what the device plugin is given, which has no way of its own to suppose a pod gone.
type managerWithFreed struct {
	fwk.SharedDRAManager
	devices *devices
}

func (m managerWithFreed) ResourceClaims() fwk.ResourceClaimTracker {
	return trackerWithFreed{m.SharedDRAManager.ResourceClaims(), m.devices}
}

type trackerWithFreed struct {
	fwk.ResourceClaimTracker
	devices *devices
}

func (t trackerWithFreed) GatherAllocatedState() (*structured.AllocatedState, error) {
	allocated, err := t.ResourceClaimTracker.GatherAllocatedState()
	if err != nil {
		return nil, err
	}
	for _, result := range t.devices.freed {
		switch id := idOf(result); {
		case ptr.Deref(result.AdminAccess, false): // It was never counted.
		case result.ShareID == nil:
			allocated.AllocatedDevices.Delete(id)
		default:
			allocated.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, result.ShareID))
			allocated.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return allocated, nil
}
