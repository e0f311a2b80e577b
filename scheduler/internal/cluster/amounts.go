package cluster

import (
	"cmp"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Demand lists amounts of resources in the order of their names, without zeros.
// CPU is in millicores, and "pods" counts pods.
type Demand []Scalar

// Amounts is a Demand that can be added to.
type Amounts map[ResourceName]int64

// AmountsOf converts a list of the API.
func AmountsOf(list v1.ResourceList) Amounts {
	a := make(Amounts, len(list))
	for name, quantity := range list {
		if name == v1.ResourceCPU {
			a[unique.Make(name)] = quantity.MilliValue()
		} else {
			a[unique.Make(name)] = quantity.Value()
		}
	}
	return a
}

// Add adds a demand some number of times, which may be negative.
func (a Amounts) Add(d Demand, times int64) {
	for _, s := range d {
		if a[s.Name] += times * s.Amount; a[s.Name] == 0 {
			delete(a, s.Name)
		}
	}
}

// Demand returns the amounts that are not zero.
func (a Amounts) Demand() Demand {
	d := make(Demand, 0, len(a))
	for name, amount := range a {
		if amount != 0 {
			d = append(d, Scalar{name, amount})
		}
	}
	slices.SortFunc(d, func(x, y Scalar) int { return cmp.Compare(x.Name.Value(), y.Name.Value()) })
	return d
}

// List converts to a list of the API.
func (a Amounts) List() v1.ResourceList {
	list := make(v1.ResourceList, len(a))
	for name, amount := range a {
		list[name.Value()] = *Scalar{name, amount}.Quantity()
	}
	return list
}

// Quantity returns the amount as users write it.
func (s Scalar) Quantity() *resource.Quantity {
	switch {
	case s.Name.Value() == v1.ResourceCPU:
		return resource.NewMilliQuantity(s.Amount, resource.DecimalSI)
	case s.Amount%(1<<20) == 0 && s.Name != GPUMemory:
		return resource.NewQuantity(s.Amount, resource.BinarySI)
	default:
		return resource.NewQuantity(s.Amount, resource.DecimalSI)
	}
}

var (
	cpuName     = unique.Make(v1.ResourceCPU)
	memoryName  = unique.Make(v1.ResourceMemory)
	storageName = unique.Make(v1.ResourceEphemeralStorage)
	podsName    = unique.Make(v1.ResourcePods)
)

func (r *Request) demand(cards hami.Load) Demand {
	a := Amounts{cpuName: r.CPU, memoryName: r.Memory, storageName: r.Storage, podsName: 1, GPUMemory: cards.Memory, GPUCores: cards.Cores}
	a.Add(r.Scalars, 1)
	return a.Demand()
}

// Of returns a node's amount of any resource.
func (u *Usage) Of(name ResourceName) Amount {
	switch name {
	case cpuName:
		return u.CPU
	case memoryName:
		return u.Memory
	case storageName:
		return u.Storage
	case podsName:
		return u.Pods
	case GPUMemory, GPUCores:
		total, used := u.Cards.Of(name.Value())
		return Amount{total, used}
	default:
		return u.Scalar(name)
	}
}
