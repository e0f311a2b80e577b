package oracle

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	backend "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
)

// upstream is kube-scheduler's framework over a record. Its informers never
// run: objects are written straight into their stores, so it is never behind.
type upstream struct {
	ctx        context.Context
	record     *record
	framework  framework.Framework
	preemption *defaultpreemption.DefaultPreemption // nil if the profile has none
	informers  informers.SharedInformerFactory
	devices    *devices
}

func newUpstream(ctx context.Context, r *record, versioned *kubeschedulerv1.KubeSchedulerProfile) (*upstream, error) {
	profile, err := loadProfile(versioned)
	if err != nil {
		return nil, err
	}
	client := fake.NewSimpleClientset()
	u := &upstream{ctx: ctx, record: r, informers: informers.NewSharedInformerFactory(client, 0)}
	u.devices = newDevices(ctx, u.informers)

	registry := plugins.NewInTreeRegistry()
	newPreemption := registry[defaultpreemption.Name]
	registry[defaultpreemption.Name] = func(ctx context.Context, args runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
		plugin, err := newPreemption(ctx, args, h)
		u.preemption, _ = plugin.(*defaultpreemption.DefaultPreemption)
		return plugin, err
	}

	metrics.Register()
	lister := recordLister{backend.NewEmptySnapshot(), r}
	u.framework, err = frameworkruntime.NewFramework(ctx, registry, profile,
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(u.informers),
		frameworkruntime.WithSnapshotSharedLister(lister),
		frameworkruntime.WithMutableSnapshotLister(lister),
		frameworkruntime.WithPodNominator(recordNominator{record: r}),
		frameworkruntime.WithSharedDRAManager(u.devices),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(u.informers.Storage().V1().CSINodes().Lister())),
		frameworkruntime.WithParallelism(1),
	)
	return u, err
}

// loadProfile reads the profile the way kube-scheduler reads its config file.
func loadProfile(profile *kubeschedulerv1.KubeSchedulerProfile) (*config.KubeSchedulerProfile, error) {
	var file kubeschedulerv1.KubeSchedulerConfiguration
	file.SetGroupVersionKind(kubeschedulerv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"))
	if profile != nil {
		file.Profiles = append(file.Profiles, *profile)
	}
	data, err := json.Marshal(&file)
	if err != nil {
		return nil, err
	}
	loaded, err := runtime.Decode(scheme.Codecs.UniversalDecoder(), data)
	if err != nil {
		return nil, fmt.Errorf("kube-scheduler refuses the profile: %w", err)
	}
	return &loaded.(*config.KubeSchedulerConfiguration).Profiles[0], nil
}

func (u *upstream) set(obj runtime.Object) error {
	switch obj := obj.(type) {
	case *resourcev1.ResourceClaim:
		assumecache.UpdateTestObject(u.devices.claims, obj)
	case *resourcev1.ResourceSlice:
		u.devices.slices[obj.Name] = obj
	case *resourcev1.DeviceClass:
		u.devices.extendedResources().OnAdd(obj, false)
	}
	if store := u.store(obj); store != nil {
		return store.Update(obj)
	}
	return nil
}

func (u *upstream) delete(obj runtime.Object) error {
	switch obj := obj.(type) {
	case *resourcev1.ResourceClaim:
		assumecache.DeleteTestObject(u.devices.claims, obj)
	case *resourcev1.ResourceSlice:
		delete(u.devices.slices, obj.Name)
	case *resourcev1.DeviceClass:
		u.devices.extendedResources().OnDelete(obj)
	}
	if store := u.store(obj); store != nil {
		return store.Delete(obj)
	}
	return nil
}

// store returns where the plugins look for such an object, or nil.
func (u *upstream) store(obj runtime.Object) cache.Store {
	core, apps, storage := u.informers.Core().V1(), u.informers.Apps().V1(), u.informers.Storage().V1()
	switch obj.(type) {
	case *v1.Namespace:
		return core.Namespaces().Informer().GetStore()
	case *v1.Service:
		return core.Services().Informer().GetStore()
	case *v1.ReplicationController:
		return core.ReplicationControllers().Informer().GetStore()
	case *v1.PersistentVolume:
		return core.PersistentVolumes().Informer().GetStore()
	case *v1.PersistentVolumeClaim:
		return core.PersistentVolumeClaims().Informer().GetStore()
	case *appsv1.ReplicaSet:
		return apps.ReplicaSets().Informer().GetStore()
	case *appsv1.StatefulSet:
		return apps.StatefulSets().Informer().GetStore()
	case *storagev1.StorageClass:
		return storage.StorageClasses().Informer().GetStore()
	case *storagev1.CSINode:
		return storage.CSINodes().Informer().GetStore()
	case *storagev1.CSIDriver:
		return storage.CSIDrivers().Informer().GetStore()
	case *storagev1.CSIStorageCapacity:
		return storage.CSIStorageCapacities().Informer().GetStore()
	case *policyv1.PodDisruptionBudget:
		return u.informers.Policy().V1().PodDisruptionBudgets().Informer().GetStore()
	case *resourcev1.DeviceClass:
		return u.informers.Resource().V1().DeviceClasses().Informer().GetStore()
	}
	return nil
}

// recordLister takes nodes from the record, and native pod groups, which are
// off, from an empty snapshot.
type recordLister struct {
	*backend.Snapshot
	record *record
}

func (l recordLister) NodeInfos() fwk.NodeInfoLister       { return l.record }
func (l recordLister) StorageInfos() fwk.StorageInfoLister { return l.record }

// recordNominator is read-only: filters never change a nomination.
type recordNominator struct {
	fwk.PodNominator
	record *record
}

func (n recordNominator) NominatedPodsForNode(node string) []fwk.PodInfo {
	return n.record.NominatedPodsForNode(node)
}

// devices is upstream's DRA manager without its slice tracker, which needs
// running informers.
type devices struct {
	fwk.SharedDRAManager
	claims *assumecache.AssumeCache
	slices map[string]*resourcev1.ResourceSlice
}

func newDevices(ctx context.Context, factory informers.SharedInformerFactory) *devices {
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), nil, "ResourceClaim", "", nil)
	return &devices{
		SharedDRAManager: dynamicresources.NewDRAManager(ctx, claims, nil, factory),
		claims:           claims,
		slices:           map[string]*resourcev1.ResourceSlice{},
	}
}

func (d *devices) ResourceSlices() fwk.ResourceSliceLister { return d }

func (d *devices) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	return slices.Collect(maps.Values(d.slices)), nil
}

func (d *devices) extendedResources() *extendedresourcecache.ExtendedResourceCache {
	return d.DeviceClassResolver().(*extendedresourcecache.ExtendedResourceCache)
}
