// Package devices counts DRA devices as resources: those that slices offer, and
// those that claims have or ask for. A device counts under the name of its class,
// and under the class's extended resource.
package devices

import (
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// maxExpressions is more than the classes of a cluster have.
const maxExpressions = 256

// Catalog knows the classes and the slices.
type Catalog struct {
	compiled *cel.Cache
	classes  map[string]*resourcev1.DeviceClass
	pools    map[poolID][]slice
	// largest is the most that any device has had of each capacity, among those that claims can share.
	largest map[string]float64
	// onNode adds up the current slices of each node, and under "" those of no one node.
	onNode map[string]resources.Amounts
	// gpus are the names that count the devices of the classes of GPUs.
	gpus []resources.Name
}

type poolID struct{ driver, name string }

type slice struct {
	*resourcev1.ResourceSlice
	offer resources.Demand
}

// NewCatalog returns one that is empty.
func NewCatalog() *Catalog {
	return &Catalog{
		compiled: cel.NewCache(maxExpressions, cel.Features{
			EnableConsumableCapacity: feature.DefaultFeatureGate.Enabled(features.DRAConsumableCapacity),
			EnableListTypeAttributes: feature.DefaultFeatureGate.Enabled(features.DRAListTypeAttributes),
		}),
		classes: map[string]*resourcev1.DeviceClass{}, pools: map[poolID][]slice{}, largest: map[string]float64{}, onNode: map[string]resources.Amounts{},
	}
}

// Empty reports whether there is no class.
func (c *Catalog) Empty() bool { return len(c.classes) == 0 }

// On returns what a node offers, or with "" what several can reach. It must not be changed.
func (c *Catalog) On(node string) resources.Amounts { return c.onNode[node] }

// SetClass adds, updates or removes a class. Recount must follow.
func (c *Catalog) SetClass(class *resourcev1.DeviceClass, exists bool) {
	if delete(c.classes, class.Name); exists {
		c.classes[class.Name] = class
	}
}

// Recount matches all devices against the classes again.
func (c *Catalog) Recount(ctx context.Context) {
	c.gpus = c.gpus[:0]
	for _, class := range c.classes {
		if IsGPU(class) {
			c.gpus = append(c.gpus, resources.Named(deviceclass.Devices(class.Name)))
		}
	}
	for _, pool := range c.pools {
		c.count(pool, -1)
		for i := range pool {
			pool[i].offer = c.offerOf(ctx, pool[i].ResourceSlice)
		}
		c.count(pool, 1)
	}
}

// SetSlice adds, updates or removes a slice, and returns the nodes whose offer may have changed. One may be "".
func (c *Catalog) SetSlice(ctx context.Context, obj *resourcev1.ResourceSlice, exists bool) (nodes []string) {
	id := poolID{obj.Spec.Driver, obj.Spec.Pool.Name}
	pool := c.pools[id]
	nodes = c.count(pool, -1)
	if pool = slices.DeleteFunc(pool, func(s slice) bool { return s.Name == obj.Name }); exists {
		pool = append(pool, slice{obj, c.offerOf(ctx, obj)})
		c.noteShared(obj)
	}
	if c.pools[id] = pool; len(pool) == 0 {
		delete(c.pools, id)
	}
	nodes = append(nodes, c.count(pool, 1)...)
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// current leaves out the slices that a later generation of their pool replaces.
func current(pool []slice) []slice {
	var newest int64
	for _, s := range pool {
		newest = max(newest, s.Spec.Pool.Generation)
	}
	return slices.DeleteFunc(slices.Clone(pool), func(s slice) bool { return s.Spec.Pool.Generation < newest })
}

// Slices returns those that are current, by name.
func (c *Catalog) Slices() (all []*resourcev1.ResourceSlice) {
	for _, pool := range c.pools {
		for _, s := range current(pool) {
			all = append(all, s.ResourceSlice)
		}
	}
	slices.SortFunc(all, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// count returns the nodes of the slices that it has counted.
func (c *Catalog) count(pool []slice, sign int64) (nodes []string) {
	for _, s := range current(pool) {
		node := ptr.Deref(s.Spec.NodeName, "")
		if nodes = append(nodes, node); c.onNode[node] == nil {
			c.onNode[node] = resources.Amounts{}
		}
		if c.onNode[node].Add(s.offer, sign); len(c.onNode[node]) == 0 {
			delete(c.onNode, node)
		}
	}
	return nodes
}

func (c *Catalog) offerOf(ctx context.Context, s *resourcev1.ResourceSlice) resources.Demand {
	sum := resources.Amounts{}
	for i := range s.Spec.Devices {
		one := resources.Amounts{}
		for _, class := range c.ClassesOf(ctx, s, &s.Spec.Devices[i]) {
			maps.Copy(one, c.one(class).Times(1))
		}
		sum.Add(one.Demand(), 1)
	}
	return sum.Demand()
}

// ClassesOf names those whose selectors match a device, in no order. A selector that fails matches nothing.
func (c *Catalog) ClassesOf(ctx context.Context, s *resourcev1.ResourceSlice, d *resourcev1.Device) (names []string) {
	input := cel.Device{Driver: s.Spec.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity}
	refuses := func(selector resourcev1.DeviceSelector) bool {
		if selector.CEL == nil {
			return true
		}
		program := c.compiled.GetOrCompile(selector.CEL.Expression)
		if program.Error != nil {
			return true
		}
		matches, _, err := program.DeviceMatches(ctx, input)
		return err != nil || !matches
	}
	for name, class := range c.classes {
		if !slices.ContainsFunc(class.Spec.Selectors, refuses) {
			names = append(names, name)
		}
	}
	return names
}

// one returns what one device of a class counts for.
func (c *Catalog) one(class string) resources.Demand {
	one := resources.Demand{{Name: resources.Named(deviceclass.Devices(class)), Amount: 1}}
	if obj := c.classes[class]; obj != nil && obj.Spec.ExtendedResourceName != nil {
		extended := resources.Named(v1.ResourceName(*obj.Spec.ExtendedResourceName))
		if one = append(one, resources.Scalar{Name: extended, Amount: 1}); extended == resources.GPUs {
			one = append(one, resources.Scalar{Name: resources.Cards, Amount: resources.WholeCard})
		}
	}
	return one
}

// IsGPU reports whether a class's devices count as GPUs, which only its names can tell.
func IsGPU(class *resourcev1.DeviceClass) bool {
	return strings.Contains(class.Name, "gpu") || hasGPUResource(class)
}

func hasGPUResource(class *resourcev1.DeviceClass) bool {
	return resources.Named(v1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, ""))).IsGPU()
}

// HasGPUs reports whether any class is one of GPUs.
func (c *Catalog) HasGPUs() bool { return len(c.gpus) > 0 }

// GPUsIn counts the devices in a demand that are GPUs.
func (c *Catalog) GPUsIn(demand resources.Demand) (count int64) {
	for _, name := range c.gpus {
		count += demand.Of(name)
	}
	return count
}

// GPUsOn counts those that a node offers. Several classes may select one device, so it goes by the widest.
func (c *Catalog) GPUsOn(node string) (count int64) {
	for _, name := range c.gpus {
		count = max(count, c.onNode[node][name])
	}
	return count
}

// UnnamedGPUs returns the names of the GPUs that count under no extended resource such as nvidia.com/gpu.
func (c *Catalog) UnnamedGPUs() sets.Set[resources.Name] {
	names := sets.New[resources.Name]()
	for _, class := range c.classes {
		if IsGPU(class) && !hasGPUResource(class) {
			names.Insert(resources.Named(deviceclass.Devices(class.Name)))
		}
	}
	return names
}
