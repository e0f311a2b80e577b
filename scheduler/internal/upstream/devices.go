package upstream

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// devices is the state that Dynamic Resource Allocation keeps between pods.
type devices struct {
	claims  *assumecache.AssumeCache
	slices  *tracker.Tracker
	manager *dynamicresources.DefaultDRAManager
	// freed count as free while BeginClaimsOnceEnded runs.
	freed []resourcev1.DeviceRequestAllocationResult
}

func newDevices(ctx context.Context, factory *informers.Factory) (*devices, error) {
	api := factory.Resource().V1()
	slices, err := tracker.StartTracker(ctx, tracker.Options{
		// On a cluster that does not serve these, they are simply never seen.
		EnableDeviceTaintRules:   true,
		EnableConsumableCapacity: true,
		SliceInformer:            api.ResourceSlices(),
		TaintInformer:            api.DeviceTaintRules(),
	})
	if err != nil {
		return nil, fmt.Errorf("tracking resource slices: %w", err)
	}
	context.AfterFunc(ctx, slices.Stop)
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), api.ResourceClaims().Informer(), "ResourceClaim", "", nil)
	return &devices{claims: claims, slices: slices, manager: dynamicresources.NewDRAManager(ctx, claims, slices, factory)}, nil
}

// ForgetReservation drops the devices that Reserve holds for a claim. PreBind
// does so itself, so only a simulation needs this.
func (p *Plugins) ForgetReservation(claim *resourcev1.ResourceClaim) {
	p.devices.manager.ResourceClaims().MaybeRemoveClaimPendingAllocation(claim.UID, true)
}

// BackedByDevices reports whether a DeviceClass offers an extended resource. A
// node that does not list such a resource may still provide it.
func (p *Plugins) BackedByDevices(name v1.ResourceName) bool {
	return p.devices.manager.DeviceClassResolver().GetDeviceClass(name) != nil
}

// DeviceResourceNames returns the extended resources that DeviceClasses offer.
func (p *Plugins) DeviceResourceNames() (names []v1.ResourceName) {
	classes, _ := p.devices.manager.DeviceClasses().List() // It reads a cache, which does not fail.
	for _, class := range classes {
		names = append(names, v1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name))
		if name := class.Spec.ExtendedResourceName; name != nil {
			names = append(names, v1.ResourceName(*name))
		}
	}
	return names
}

// deviceSupply is the devices of the cluster, and which are allocated, at one moment.
type deviceSupply struct {
	slices []*resourcev1.ResourceSlice
	// allocated is nil if it could not be read.
	allocated *structured.AllocatedState
}

func (d *devices) supply() *deviceSupply {
	slices, listErr := d.manager.ResourceSlices().ListWithDeviceTaintRules()
	allocated, err := d.manager.ResourceClaims().GatherAllocatedState()
	if listErr != nil || err != nil {
		return &deviceSupply{}
	}
	return &deviceSupply{slices, allocated}
}

// within returns the slices whose devices a node might reach.
func (s *deviceSupply) within(node string) sets.Set[*resourcev1.ResourceSlice] {
	reachable := sets.New[*resourcev1.ResourceSlice]()
	for _, slice := range s.slices {
		if ptr.Deref(slice.Spec.NodeName, node) == node {
			reachable.Insert(slice)
		}
	}
	return reachable
}

// NoteSupply remembers which devices are free. Call it before a pause, so that DevicesUnchanged can tell what other pods took.
func (c *Claims) NoteSupply() {
	if c.HasDevices() && c.supply == nil {
		c.supply = c.plugins.devices.supply()
	}
}

// DevicesUnchanged reports whether the devices that FilterDevices found on a node are surely still there and free.
func (c *Claims) DevicesUnchanged(node string) bool {
	if c.supply == nil {
		return true
	}
	then, now := c.supply, c.plugins.devices.supply()
	reachable := now.within(node)
	if then.allocated == nil || now.allocated == nil || !reachable.Equal(then.within(node)) {
		return false
	}
	for slice := range reachable {
		for i := range slice.Spec.Devices {
			id := structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, slice.Spec.Devices[i].Name)
			if now.allocated.AllocatedDevices.Has(id) && !then.allocated.AllocatedDevices.Has(id) ||
				!equality.Semantic.DeepEqual(then.allocated.AggregatedCapacity[id], now.allocated.AggregatedCapacity[id]) {
				return false
			}
		}
	}
	return true
}
