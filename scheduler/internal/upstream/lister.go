package upstream

import (
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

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
