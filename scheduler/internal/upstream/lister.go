package upstream

import (
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// listers read what a pod's volumes need.
type listers struct {
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
	drivers storagelisters.CSIDriverLister
}

func newListers(factory *informers.Factory) listers {
	core, storage := factory.Core().V1(), factory.Storage().V1()
	return listers{core.PersistentVolumeClaims().Lister(), core.PersistentVolumes().Lister(), storage.StorageClasses().Lister(), storage.CSIDrivers().Lister()}
}

// storageLister is all that the plugins may know of the cluster beyond the node
// that they are given: which claims are in use.
type storageLister struct {
	*cache.Snapshot

	storage fwk.StorageInfoLister
}

func newStorageLister(storage fwk.StorageInfoLister) fwk.SharedLister {
	return storageLister{cache.NewEmptySnapshot(), storage}
}

func (l storageLister) StorageInfos() fwk.StorageInfoLister { return l.storage }
