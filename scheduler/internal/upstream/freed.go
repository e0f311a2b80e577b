package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// freed are devices, and shares of devices, that count as free though a claim has them.
type freed sets.Set[share]

type share struct {
	driver, pool, device string
	id                   types.UID
}

func shareOf(a supply.Allocated) share {
	return share{a.Driver, a.Pool, a.Device, ptr.Deref(a.ShareID, "")}
}

func (f freed) has(a supply.Allocated) bool { return sets.Set[share](f).Has(shareOf(a)) }

// BeginClaimsOnceEnded is BeginClaims with the devices counted as free that are held only
// by pods that will end, whom it returns. Such claims may be reserved, but never bound.
func (p *Plugins) BeginClaimsOnceEnded(ctx context.Context, pod *v1.Pod, ends func(types.UID) bool) (*Claims, sets.Set[types.UID], *fwk.Status) {
	freed, holders := p.devices.freedOnceEnded(ends)
	claims, status := p.beginClaims(ctx, pod, freed)
	if claims.Devices == nil {
		holders = nil
	}
	return claims, holders, status
}

func (d *devices) freedOnceEnded(ends func(types.UID) bool) (freed, sets.Set[types.UID]) {
	tracker := d.manager.ResourceClaims()
	all, _ := tracker.List() // It reads a cache, and cannot fail.
	holders, ending, promised := sets.New[types.UID](), sets.New[share](), sets.New[share]()
	stays := func(user resourcev1.ResourceClaimConsumerReference) bool { return !ends(user.UID) }
	for _, claim := range all {
		if pending := tracker.GetPendingAllocation(claim.UID); pending != nil {
			for _, a := range pending.Devices.Results {
				promised.Insert(shareOf(a))
			}
		} else if users := claim.Status.ReservedFor; claim.Status.Allocation != nil && len(users) > 0 && !slices.ContainsFunc(users, stays) {
			for _, a := range claim.Status.Allocation.Devices.Results {
				if !ptr.Deref(a.AdminAccess, false) {
					ending.Insert(shareOf(a))
				}
			}
			for _, user := range users {
				holders.Insert(user.UID)
			}
		}
	}
	// An earlier member of the pod's gang may count on one of them already.
	return freed(ending.Difference(promised)), holders
}
