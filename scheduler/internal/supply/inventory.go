// Package supply knows where the volumes and devices are, so that upstream's plugins
// need to see only what one node can use, and need to be asked only about nodes that
// have any. It also keeps their answers, for the next pod that claims the same.
package supply

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const (
	// maxTables bounds the sets of claims whose answers are kept.
	maxTables = 256
	// logLength is how many changes a table can catch up on.
	logLength = 4096
)

// Inventory follows the volumes and devices. Any goroutine may tell it of a
// change, but tables, and whatever takes a Node, belong to the scheduling loop.
type Inventory struct {
	cluster *cluster.Cluster
	// bestScores are the most that VolumeBinding gives if some percentage of a volume is claimed, or more.
	bestScores []int32
	tables     *lru.Cache

	mu sync.Mutex
	volumes
	devices
	log     []change
	dropped int
}

// change says that the plugins may now answer differently for some nodes.
type change struct {
	reach Reach
	// ofDevices is unset for volumes. Those are of one class, unless ofAnyClass is set.
	ofDevices, ofAnyClass bool
	class                 string
	// size is that of a volume or a capacity that has come.
	size int64
}

// NewInventory returns one that is empty. The scores are VolumeBinding's, by the percentage of a volume that is claimed.
func NewInventory(c *cluster.Cluster, volumeScores []int64) *Inventory {
	inv := &Inventory{cluster: c, tables: lru.New(maxTables), volumes: newVolumes(), devices: newDevices()}
	for percent := range volumeScores {
		inv.bestScores = append(inv.bestScores, int32(slices.Max(volumeScores[percent:])))
	}
	return inv
}

// Update takes an informer's event. before is nil for an addition, and after for a deletion.
func (inv *Inventory) Update(before, after runtime.Object) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	obj, exists := after, after != nil
	if !exists {
		obj = before
	}
	switch obj := obj.(type) {
	case *v1.PersistentVolume:
		inv.setVolume(obj, exists)
	case *v1.PersistentVolumeClaim:
		inv.setVolumeClaim(obj, exists)
	case *storagev1.CSIStorageCapacity:
		inv.setCapacity(obj, exists)
	case *storagev1.StorageClass, *storagev1.CSIDriver:
		inv.record(change{reach: everywhere, ofAnyClass: true})
	case *resourcev1.ResourceSlice:
		inv.setSlice(obj, exists)
	case *resourcev1.ResourceClaim:
		if old, ok := before.(*resourcev1.ResourceClaim); ok && old.UID != obj.UID {
			inv.setDeviceClaim(old, false)
		}
		inv.setDeviceClaim(obj, exists)
	case *resourcev1.DeviceClass:
		inv.record(change{reach: everywhere, ofDevices: true})
	}
}

func (inv *Inventory) record(c change) {
	if len(inv.log) >= 2*logLength {
		inv.log, inv.dropped = slices.Delete(inv.log, 0, logLength), inv.dropped+logLength
	}
	inv.log = append(inv.log, c)
}

// Moment is a position in the inventory's log of changes.
type Moment int

func (inv *Inventory) now() Moment { return Moment(inv.dropped + len(inv.log)) }

func (inv *Inventory) since(m Moment) ([]change, bool) {
	if int(m) < inv.dropped {
		return nil, false
	}
	return inv.log[int(m)-inv.dropped:], true
}
