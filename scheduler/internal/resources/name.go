package resources

import (
	"cmp"
	"math"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Name is an interned name, which compares as fast as a pointer.
type Name struct{ handle unique.Handle[name] }

type name struct {
	resource v1.ResourceName
	cards    bool
	// pool and base are set for a resource as it counts in a pool of nodes.
	pool string
	base Name
}

// Named returns the Name of a resource of pods and nodes.
func Named(resource v1.ResourceName) Name { return Name{unique.Make(name{resource: resource})} }

// NamedInQueue returns the Name that a Queue means by a resource.
func NamedInQueue(resource v1.ResourceName) Name {
	if resource == hami.ResourceCount {
		return Cards
	}
	return Named(resource)
}

// The resources that every node has.
var (
	CPU     = Named(v1.ResourceCPU)
	Memory  = Named(v1.ResourceMemory)
	Storage = Named(v1.ResourceEphemeralStorage)
	Pods    = Named(v1.ResourcePods)
)

// A pod's number of GPUs, and the memory and the cores of all of them if they are shared.
var (
	GPUs      = Named(hami.ResourceCount)
	GPUMemory = Named(hami.ResourceMemory)
	GPUCores  = Named(hami.ResourceCores)
)

// Cards is what queues count in place of GPUs, which on a node that shares them are slots. A slice is its part of a card.
var Cards = Name{unique.Make(name{resource: hami.ResourceCount, cards: true})}

// WholeCard is one of Cards.
const WholeCard = 1_000_000

// Value returns the name as users write it.
func (n Name) Value() v1.ResourceName { return n.handle.Value().resource }

// In returns the resource as it counts in a pool. So all that judges resources one by one judges pools too.
func (n Name) In(pool string) Name {
	return Name{unique.Make(name{resource: n.Value(), pool: pool, base: n})}
}

// Pool returns the argument of In, or is empty.
func (n Name) Pool() string { return n.handle.Value().pool }

// Base undoes In.
func (n Name) Base() Name {
	if base := n.handle.Value().base; base != (Name{}) {
		return base
	}
	return n
}

// OfNodes reports false for the names that only queues have.
func (n Name) OfNodes() bool { return n != Cards && n.Pool() == "" }

// IsDevice reports whether the resource is an extended one, or is that of a DeviceClass.
func (n Name) IsDevice() bool {
	resource := string(n.Value())
	return strings.Contains(resource, "/") &&
		(!strings.Contains(resource, v1.ResourceDefaultNamespacePrefix) || strings.HasPrefix(resource, resourcev1.ResourceDeviceClassPrefix))
}

// IsGPU reports whether the resource counts the GPUs of some vendor's device plugin, which only its name can tell.
func (n Name) IsGPU() bool { return strings.HasSuffix(string(n.Value()), "/gpu") }

// Compare puts the names of pools last.
func (n Name) Compare(other Name) int {
	a, b := n.handle.Value(), other.handle.Value()
	return cmp.Or(cmp.Compare(a.pool, b.pool), cmp.Compare(a.resource, b.resource), cmp.Compare(n.scale(), other.scale()))
}

// PerUnit returns the amount that stands for a Quantity of 1.
func (n Name) PerUnit() float64 { return math.Pow10(-int(n.scale())) }

func (n Name) scale() resource.Scale {
	switch n.Base() {
	case CPU:
		return resource.Milli
	case Cards:
		return resource.Micro
	default:
		return 0
	}
}
