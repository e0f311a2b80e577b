package supply

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// Allocated is one device, or one share of a device, that a claim has.
type Allocated = resourcev1.DeviceRequestAllocationResult

// maxSlicesInChange is the most slices of a pool whose reach is listed in a change. That of a larger pool is everywhere.
const maxSlicesInChange = 16

type devices struct {
	slices   map[string]*slice
	reaching located[*slice]
	pools    map[poolName]*pool
	held     map[holder][]Allocated
	// extended are the claims that a scheduler has made for a pod's extended resources, by the pod.
	extended map[types.UID]*resourcev1.ResourceClaim
}

type poolName struct{ driver, name string }

// holder is a claim, as the API server has it or as the scheduler is about to write it.
type holder struct {
	claim   types.UID
	pending bool
}

type pool struct {
	slices map[string]*slice
	held   map[holder][]Allocated
	// counted is set while its slices know how many devices are free.
	counted bool
}

type slice struct {
	*resourcev1.ResourceSlice
	pool  *pool
	reach Reach
	free  int32
}

func newDevices() devices {
	return devices{slices: map[string]*slice{}, pools: map[poolName]*pool{}, held: map[holder][]Allocated{}, extended: map[types.UID]*resourcev1.ResourceClaim{}}
}

// changePool makes a pool if need be, and drops it once it is empty.
func (inv *Inventory) changePool(name poolName, matters bool, apply func(*pool)) {
	p := inv.pools[name]
	if p == nil {
		p = &pool{slices: map[string]*slice{}, held: map[holder][]Allocated{}}
		inv.pools[name] = p
	}
	if apply(p); len(p.slices)+len(p.held) == 0 {
		delete(inv.pools, name)
	}
	if !matters {
		return
	}
	p.counted = false
	if len(p.slices) > maxSlicesInChange {
		inv.record(change{reach: everywhere, ofDevices: true})
		return
	}
	for _, s := range p.slices {
		inv.record(change{reach: s.reach, ofDevices: true})
	}
}

func (inv *Inventory) setSlice(obj *resourcev1.ResourceSlice, exists bool) {
	if old := inv.slices[obj.Name]; old != nil {
		delete(inv.slices, obj.Name)
		inv.reaching.remove(obj.Name, old.reach)
		inv.record(change{reach: old.reach, ofDevices: true})
		inv.changePool(poolName{old.Spec.Driver, old.Spec.Pool.Name}, true, func(p *pool) { delete(p.slices, obj.Name) })
	}
	if exists {
		s := &slice{ResourceSlice: obj, reach: ofSlice(&obj.Spec)}
		inv.slices[obj.Name] = s
		inv.reaching.put(obj.Name, s, s.reach)
		inv.changePool(poolName{obj.Spec.Driver, obj.Spec.Pool.Name}, true, func(p *pool) { s.pool, p.slices[obj.Name] = p, s })
	}
}

func ofSlice(spec *resourcev1.ResourceSliceSpec) (reach Reach) {
	of := func(name *string, selector *v1.NodeSelector) Reach {
		if ptr.Deref(name, "") != "" {
			return OfNode(*name)
		}
		return OfSelector(selector)
	}
	if !ptr.Deref(spec.PerDeviceNodeSelection, false) {
		return of(spec.NodeName, spec.NodeSelector)
	}
	for i := range spec.Devices {
		for _, s := range of(spec.Devices[i].NodeName, spec.Devices[i].NodeSelector) {
			if !slices.Contains(reach, s) {
				reach = append(reach, s)
			}
		}
	}
	return reach
}

func (inv *Inventory) setDeviceClaim(claim *resourcev1.ResourceClaim, exists bool) {
	allocation := claim.Status.Allocation
	if !exists {
		allocation = nil
	}
	inv.hold(holder{claim: claim.UID}, allocation)
	pod := metav1.GetControllerOfNoCopy(claim)
	switch {
	case pod == nil:
	case exists && claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true":
		inv.extended[pod.UID] = claim
	case inv.extended[pod.UID] != nil && inv.extended[pod.UID].UID == claim.UID:
		delete(inv.extended, pod.UID)
	}
}

// ExtendedClaimOf returns the claim that has been made for a pod's extended resources, or nil.
func (inv *Inventory) ExtendedClaimOf(pod types.UID) *resourcev1.ResourceClaim {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.extended[pod]
}

// SetPending notes the allocation that is about to be written for a claim, or with nil, that there is none.
func (inv *Inventory) SetPending(claim types.UID, allocation *resourcev1.AllocationResult) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.hold(holder{claim, true}, allocation)
}

func (inv *Inventory) hold(h holder, allocation *resourcev1.AllocationResult) {
	var now []Allocated
	if allocation != nil {
		now = slices.DeleteFunc(slices.Clone(allocation.Devices.Results), func(a Allocated) bool { return ptr.Deref(a.AdminAccess, false) })
	}
	was, twin := inv.held[h], inv.held[holder{h.claim, !h.pending}]
	if same(was, now) {
		return
	}
	// An allocation that passes from pending to written changes nothing.
	passes := len(was) == 0 && same(now, twin) || len(now) == 0 && same(was, twin)
	names := sets.New[poolName]()
	for _, a := range slices.Concat(was, now) {
		names.Insert(poolName{a.Driver, a.Pool})
	}
	for name := range names {
		own := slices.DeleteFunc(slices.Clone(now), func(a Allocated) bool { return poolName{a.Driver, a.Pool} != name })
		inv.changePool(name, !passes, func(p *pool) { setOrDelete(p.held, h, own) })
	}
	setOrDelete(inv.held, h, now)
}

func same(a, b []Allocated) bool {
	return slices.EqualFunc(a, b, func(x, y Allocated) bool {
		return x.Driver == y.Driver && x.Pool == y.Pool && x.Device == y.Device && ptr.Equal(x.ShareID, y.ShareID) &&
			(x.ShareID == nil || equality.Semantic.DeepEqual(x.ConsumedCapacity, y.ConsumedCapacity))
	})
}

func setOrDelete(held map[holder][]Allocated, h holder, allocated []Allocated) {
	if held[h] = allocated; len(allocated) == 0 {
		delete(held, h)
	}
}

// addDevices takes whole pools, since the allocator uses none that lacks a slice.
func (inv *Inventory) addDevices(view *View, node *v1.Node) {
	all, pools := map[string]*slice{}, sets.New[*pool]()
	for _, s := range inv.reaching.reaching(node) {
		if pools.Has(s.pool) {
			continue
		}
		pools.Insert(s.pool)
		maps.Copy(all, s.pool.slices)
		for h, allocated := range s.pool.held {
			if !h.pending || !same(allocated, s.pool.held[holder{claim: h.claim}]) {
				view.Allocated = append(view.Allocated, allocated...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		view.Slices = append(view.Slices, all[name].ResourceSlice)
	}
}

// plenty is the number of free devices in a slice with one that can be shared.
const plenty = math.MaxInt16

func (p *pool) count() {
	taken := sets.New[string]()
	for _, allocated := range p.held {
		for i := range allocated {
			if allocated[i].ShareID == nil {
				taken.Insert(allocated[i].Device)
			}
		}
	}
	for _, s := range p.slices {
		s.free = 0
		for i := range s.Spec.Devices {
			switch device := &s.Spec.Devices[i]; {
			case ptr.Deref(device.AllowMultipleAllocations, false):
				s.free = plenty
			case !taken.Has(device.Name):
				s.free++
			}
		}
	}
	p.counted = true
}

// withFreeDevices returns the nodes that may reach a number of free devices.
func (inv *Inventory) withFreeDevices(least int32) (nodes nodeset.Set) {
	var (
		inPart  nodeset.Array[nodeset.ID, int32]
		scratch nodeset.Set
	)
	for at, here := range inv.reaching.bySpot {
		var free int32
		for _, s := range here {
			if !s.pool.counted {
				s.pool.count()
			}
			free = min(free+s.free, least)
		}
		if free == least {
			at.addNodes(&nodes, inv.cluster)
		} else if free > 0 {
			scratch.Clear()
			at.addNodes(&scratch, inv.cluster)
			for id := range scratch.All() {
				if *inPart.Ref(id) += free; inPart.At(id) >= least {
					nodes.Put(id, true)
				}
			}
		}
	}
	return nodes
}
