package play

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/utils/ptr"
)

// allocateClaims gives each claim of a namespace, or of all, the devices of a random node, the same in every run.
func (p *player) allocateClaims(ctx context.Context, namespace string) error {
	s, err := readState(ctx, p.Client)
	if err != nil {
		return err
	}
	a := newAllocator(s)
	claims := slices.DeleteFunc(s.claims, func(claim resourceapi.ResourceClaim) bool {
		return claim.Status.Allocation != nil || namespace != "" && claim.Namespace != namespace
	})
	for i := range claims {
		if err := a.allocate(ctx, &claims[i]); err != nil {
			return err
		}
	}
	return p.inBulk(ctx, len(claims), func(ctx context.Context, i int) error {
		_, err := p.Client.ResourceV1().ResourceClaims(claims[i].Namespace).UpdateStatus(ctx, &claims[i], metav1.UpdateOptions{})
		return err
	})
}

// allocator hands out whole devices: one that could be shared is not.
type allocator struct {
	nodes   []v1.Node
	classes classes
	// slices are by node. Those of no one node are under "".
	slices   map[string][]*resourceapi.ResourceSlice
	taken    sets.Set[structured.DeviceID]
	features structured.Features
	cel      *cel.Cache
	random   *rand.Rand
}

func newAllocator(s *state) *allocator {
	features := dynamicresources.AllocatorFeatures(feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	a := &allocator{
		nodes: s.nodes, slices: map[string][]*resourceapi.ResourceSlice{}, taken: sets.New[structured.DeviceID](),
		features: features, cel: cel.NewCache(10, cel.Features{EnableConsumableCapacity: features.ConsumableCapacity}),
		random: rand.New(rand.NewPCG(1, 2)),
	}
	for _, class := range s.classes {
		a.classes = append(a.classes, &class)
	}
	for _, slice := range s.slices {
		node := ptr.Deref(slice.Spec.NodeName, "")
		a.slices[node] = append(a.slices[node], &slice)
	}
	for i := range s.claims {
		a.take(&s.claims[i])
	}
	return a
}

func (a *allocator) take(claim *resourceapi.ResourceClaim) {
	for _, device := range devicesOf(claim) {
		a.taken.Insert(structured.MakeDeviceID(device.Driver, device.Pool, device.Device))
	}
}

func (a *allocator) allocate(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	for _, i := range a.random.Perm(len(a.nodes)) {
		node := &a.nodes[i]
		offered := slices.Concat(a.slices[node.Name], a.slices[""])
		upstream, err := structured.NewAllocator(ctx, a.features, structured.AllocatedState{AllocatedDevices: a.taken}, a.classes, offered, a.cel)
		if err != nil {
			return err
		}
		results, err := upstream.Allocate(ctx, node, []*resourceapi.ResourceClaim{claim})
		if err != nil {
			return err
		}
		if len(results) > 0 {
			claim.Status.Allocation = &results[0]
			a.take(claim)
			return nil
		}
	}
	return fmt.Errorf("no node has devices for the claim %s", claim.Name)
}

func devicesOf(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	return ptr.Deref(claim.Status.Allocation, resourceapi.AllocationResult{}).Devices.Results
}

// classes is a structured.DeviceClassLister.
type classes []*resourceapi.DeviceClass

func (c classes) List() ([]*resourceapi.DeviceClass, error) { return c, nil }

func (c classes) Get(name string) (*resourceapi.DeviceClass, error) {
	if i := slices.IndexFunc(c, func(class *resourceapi.DeviceClass) bool { return class.Name == name }); i >= 0 {
		return c[i], nil
	}
	return nil, fmt.Errorf("there is no DeviceClass %s", name)
}
