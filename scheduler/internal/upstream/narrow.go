package upstream

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// The plugins list all volumes, capacities, slices and allocations of the cluster for each
// pod. The types in this file stand between, and show them only those of the node in hand.

// lens is what the plugins are shown. It is set only during a call from the scheduling
// loop, and the plugins list nothing in the calls that run off it.
type lens struct {
	// view is nil to show all volumes.
	view *supply.View
	pod  *v1.Pod
}

// show sets the lens, and returns what takes it away again.
func (p *Plugins) show(pod *v1.Pod, view *supply.View) (hide func()) {
	p.lens = lens{view, pod}
	return func() { p.lens = lens{} }
}

// narrowedFactory returns the same informers, but for those of volumes and capacities.
func (p *Plugins) narrowedFactory(factory *informers.Factory) *informers.Factory {
	return informers.NewFactory(func(obj runtime.Object) (cache.SharedIndexInformer, error) {
		informer := factory.InformerFor(obj, nil)
		switch obj.(type) {
		case *v1.PersistentVolume:
			return withIndexer{informer, narrowedVolumes{informer.GetIndexer(), &p.lens}}, nil
		case *storagev1.CSIStorageCapacity:
			return withIndexer{informer, narrowedCapacities{informer.GetIndexer(), &p.lens}}, nil
		default:
			return informer, nil
		}
	})
}

type withIndexer struct {
	cache.SharedIndexInformer
	indexer cache.Indexer
}

func (w withIndexer) GetIndexer() cache.Indexer { return w.indexer }

type narrowedVolumes struct {
	cache.Indexer
	lens *lens
}

// ByIndex is called only for the volumes of a storage class.
func (n narrowedVolumes) ByIndex(index, class string) (found []any, err error) {
	if n.lens.view == nil {
		return n.Indexer.ByIndex(index, class)
	}
	for _, name := range n.lens.view.Volumes {
		obj, _, err := n.GetByKey(name)
		if err != nil {
			return nil, err
		}
		if pv, ok := obj.(*v1.PersistentVolume); ok && volume.GetPersistentVolumeClass(pv) == class {
			found = append(found, pv)
		}
	}
	return found, nil
}

type narrowedCapacities struct {
	cache.Indexer
	lens *lens
}

func (n narrowedCapacities) List() (found []any) {
	if n.lens.view == nil {
		return n.Indexer.List()
	}
	for _, c := range n.lens.view.Capacities {
		found = append(found, c)
	}
	return found
}

type narrowedManager struct {
	fwk.SharedDRAManager
	plugins *Plugins
}

func (m narrowedManager) ResourceSlices() fwk.ResourceSliceLister { return m }

func (m narrowedManager) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	return m.plugins.lens.view.Slices, nil
}

func (m narrowedManager) ResourceClaims() fwk.ResourceClaimTracker {
	return narrowedTracker{m.SharedDRAManager.ResourceClaims(), m.plugins}
}

type narrowedTracker struct {
	fwk.ResourceClaimTracker
	plugins *Plugins
}

// List is called only to find the claim for a pod's extended resources.
func (t narrowedTracker) List() ([]*resourcev1.ResourceClaim, error) {
	if claim := t.plugins.inventory.ExtendedClaimOf(t.plugins.lens.pod.UID); claim != nil {
		return []*resourcev1.ResourceClaim{claim}, nil
	}
	return nil, nil
}

func (t narrowedTracker) GatherAllocatedState() (*structured.AllocatedState, error) {
	state := &structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, a := range t.plugins.lens.view.Allocated {
		id := structured.MakeDeviceID(a.Driver, a.Pool, a.Device)
		if a.ShareID == nil {
			state.AllocatedDevices.Insert(id)
			continue
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, a.ShareID))
		if a.ConsumedCapacity != nil {
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, a.ConsumedCapacity))
		}
	}
	return state, nil
}

func (t narrowedTracker) SignalClaimPendingAllocation(uid types.UID, claim *resourcev1.ResourceClaim) error {
	defer t.followPending(uid)()
	return t.ResourceClaimTracker.SignalClaimPendingAllocation(uid, claim)
}

func (t narrowedTracker) MaybeRemoveClaimPendingAllocation(uid types.UID, force bool) bool {
	defer t.followPending(uid)()
	return t.ResourceClaimTracker.MaybeRemoveClaimPendingAllocation(uid, force)
}

// followPending returns what tells the inventory of a change. The lock keeps two changes to one claim in their order.
func (t narrowedTracker) followPending(uid types.UID) (done func()) {
	t.plugins.devices.pendingMu.Lock()
	return func() {
		t.plugins.inventory.SetPending(uid, t.GetPendingAllocation(uid))
		t.plugins.devices.pendingMu.Unlock()
	}
}
