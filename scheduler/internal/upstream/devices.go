package upstream

import (
	"context"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// devices is the state that Dynamic Resource Allocation keeps between pods.
type devices struct {
	claims    *assumecache.AssumeCache
	slices    *tracker.Tracker
	manager   *dynamicresources.DefaultDRAManager
	pendingMu sync.Mutex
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
	narrowedManager{p.devices.manager, p}.ResourceClaims().MaybeRemoveClaimPendingAllocation(claim.UID, true)
}

// BackedByDevices reports whether a DeviceClass offers an extended resource. A
// node that does not list such a resource may still provide it.
func (p *Plugins) BackedByDevices(name v1.ResourceName) bool { return p.DeviceClassOf(name) != "" }

// DeviceClassOf names that class, or is empty.
func (p *Plugins) DeviceClassOf(name v1.ResourceName) string {
	if class := p.devices.manager.DeviceClassResolver().GetDeviceClass(name); class != nil {
		return class.Name
	}
	return ""
}

// DeviceResourceNames returns the resources that DeviceClasses offer, as queues name them.
func (p *Plugins) DeviceResourceNames() (names []v1.ResourceName) {
	classes, _ := p.devices.manager.DeviceClasses().List() // It reads a cache, which does not fail.
	for _, class := range classes {
		names = append(names, deviceclass.Devices(class.Name))
		if name := class.Spec.ExtendedResourceName; name != nil {
			names = append(names, v1.ResourceName(*name))
		}
	}
	return names
}
