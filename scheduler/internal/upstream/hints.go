package upstream

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// WatchClaims sends a handler the changes to volumes and devices, each after the
// plugins can see it. It returns what must be in sync before they are used.
func (p *Plugins) WatchClaims(handler informers.Handler) ([]cache.InformerSynced, error) {
	h := informers.Handler(func(before, after runtime.Object) {
		p.inventory.Update(before, after)
		handler(before, after)
	})
	core, storage := p.informers.Core().V1(), p.informers.Storage().V1()
	classes, ok := p.devices.manager.DeviceClassResolver().(*extendedresourcecache.ExtendedResourceCache)
	if !ok {
		return nil, fmt.Errorf("unexpected device class resolver %T", p.devices.manager.DeviceClassResolver())
	}
	classes.AddEventHandler(h)

	type source interface {
		AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
	}
	synced := []cache.InformerSynced{p.devices.claims.AddEventHandler(h).HasSynced}
	for _, watch := range []struct {
		source  source
		handler cache.ResourceEventHandler
	}{
		{core.PersistentVolumeClaims().Informer(), h},
		{core.PersistentVolumes().Informer(), h},
		{storage.StorageClasses().Informer(), h},
		{storage.CSINodes().Informer(), h},
		{storage.CSIDrivers().Informer(), h},
		{storage.CSIStorageCapacities().Informer(), h},
		{storage.VolumeAttachments().Informer(), h},
		{p.devices.slices, h},
		{p.informers.Resource().V1().DeviceClasses().Informer(), classes},
	} {
		registration, err := watch.source.AddEventHandler(watch.handler)
		if err != nil {
			return nil, err
		}
		synced = append(synced, registration.HasSynced)
	}
	return synced, nil
}

func hintsOf(ctx context.Context, plugins []fwk.FilterPlugin) (map[string][]fwk.ClusterEventWithHint, error) {
	hints := map[string][]fwk.ClusterEventWithHint{}
	for _, plugin := range plugins {
		if e, ok := plugin.(fwk.EnqueueExtensions); ok {
			events, err := e.EventsToRegister(ctx)
			if err != nil {
				return nil, fmt.Errorf("plugin %s: %w", plugin.Name(), err)
			}
			hints[plugin.Name()] = events
		}
	}
	return hints, nil
}

// CouldHelp asks the plugins that refused a pod whether a change to a volume, a
// device or a placed pod may change their answer.
func (p *Plugins) CouldHelp(ctx context.Context, pod *v1.Pod, refusedBy sets.Set[string], before, after runtime.Object) bool {
	event := eventFor(before, after)
	for name := range refusedBy {
		for _, hint := range p.hints[name] {
			if !framework.MatchClusterEvents(hint.Event, event) {
				continue
			}
			if hint.QueueingHintFn == nil {
				return true
			}
			// A needless attempt is better than a pod that is never tried again.
			if advice, err := hint.QueueingHintFn(klog.FromContext(ctx), pod, before, after); err != nil || advice == fwk.Queue {
				return true
			}
		}
	}
	return false
}

func eventFor(before, after runtime.Object) fwk.ClusterEvent {
	switch {
	case before == nil:
		return fwk.ClusterEvent{Resource: resourceOf(after), ActionType: fwk.Add}
	case after == nil:
		return fwk.ClusterEvent{Resource: resourceOf(before), ActionType: fwk.Delete}
	default:
		return fwk.ClusterEvent{Resource: resourceOf(after), ActionType: fwk.Update}
	}
}

func resourceOf(obj runtime.Object) fwk.EventResource {
	switch obj.(type) {
	case *v1.Pod:
		return fwk.AssignedPod
	case *v1.PersistentVolumeClaim:
		return fwk.PersistentVolumeClaim
	case *v1.PersistentVolume:
		return fwk.PersistentVolume
	case *storagev1.StorageClass:
		return fwk.StorageClass
	case *storagev1.CSINode:
		return fwk.CSINode
	case *storagev1.CSIDriver:
		return fwk.CSIDriver
	case *storagev1.CSIStorageCapacity:
		return fwk.CSIStorageCapacity
	case *storagev1.VolumeAttachment:
		return fwk.VolumeAttachment
	case *resourcev1.ResourceClaim:
		return fwk.ResourceClaim
	case *resourcev1.ResourceSlice:
		return fwk.ResourceSlice
	case *resourcev1.DeviceClass:
		return fwk.DeviceClass
	default:
		return ""
	}
}
