// Package resources holds amounts of named resources as integers, which the
// scheduler adds and compares far more often than a Quantity could bear.
package resources

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Name is an interned name, which compares as fast as a pointer.
type Name = unique.Handle[v1.ResourceName]

// The resources that every node has.
var (
	CPU     = unique.Make(v1.ResourceCPU)
	Memory  = unique.Make(v1.ResourceMemory)
	Storage = unique.Make(v1.ResourceEphemeralStorage)
	Pods    = unique.Make(v1.ResourcePods)
)

// A pod's number of GPUs, and the memory and the cores of all of them if they are shared.
var (
	GPUs      = unique.Make(hami.ResourceCount)
	GPUMemory = unique.Make(hami.ResourceMemory)
	GPUCores  = unique.Make(hami.ResourceCores)
)

// maxAmount is where a larger quantity is cut off, so that sums do not overflow.
const maxAmount = 1 << 60

// Scalar is an amount of a named resource. CPU is in millicores.
type Scalar struct {
	Name   Name
	Amount int64
}

// Quantity returns the amount as users write it.
func (s Scalar) Quantity() *resource.Quantity {
	switch {
	case s.Name == CPU:
		return resource.NewMilliQuantity(s.Amount, resource.DecimalSI)
	case s.Amount%(1<<20) == 0 && s.Name != GPUMemory:
		return resource.NewQuantity(s.Amount, resource.BinarySI)
	default:
		return resource.NewQuantity(s.Amount, resource.DecimalSI)
	}
}

// String gives the amount and the name, as in "500m cpu".
func (s Scalar) String() string { return s.Quantity().String() + " " + string(s.Name.Value()) }

// Demand lists amounts in the order of their names, without zeros. It is never changed.
type Demand []Scalar

// Of returns the amount of one resource.
func (d Demand) Of(name Name) int64 {
	for _, s := range d {
		if s.Name == name {
			return s.Amount
		}
	}
	return 0
}

// Times returns the amounts of that many such demands, which may be negative.
func (d Demand) Times(times int64) Amounts {
	a := make(Amounts, len(d))
	a.Add(d, times)
	return a
}

// String gives the demand as in "cpu:2,memory:1Gi".
func (d Demand) String() string {
	amounts := make([]string, len(d))
	for i, s := range d {
		amounts[i] = string(s.Name.Value()) + ":" + s.Quantity().String()
	}
	return cmp.Or(strings.Join(amounts, ","), "none")
}

// Amounts is a Demand that can be added to.
type Amounts map[Name]int64

// AmountsOf converts a list of the API.
func AmountsOf(list v1.ResourceList) Amounts {
	a := make(Amounts, len(list))
	for name, quantity := range list {
		scale, unitsPerWhole := resource.Scale(0), 1.0
		if name == v1.ResourceCPU {
			scale, unitsPerWhole = resource.Milli, 1000
		}
		amount := int64(maxAmount)
		if quantity.AsApproximateFloat64()*unitsPerWhole < maxAmount {
			amount = quantity.ScaledValue(scale)
		}
		a[unique.Make(name)] = amount
	}
	return a
}

// Add adds a demand some number of times, which may be negative.
func (a Amounts) Add(d Demand, times int64) {
	for _, s := range d {
		if sum := a[s.Name] + times*s.Amount; sum != 0 {
			a[s.Name] = sum
		} else {
			delete(a, s.Name)
		}
	}
}

// Beyond returns the part of a that exceeds b.
func (a Amounts) Beyond(b Amounts) Amounts {
	rest := Amounts{}
	for name, amount := range a {
		if amount > b[name] {
			rest[name] = amount - b[name]
		}
	}
	return rest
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

// Same reports whether two lists hold the same amounts.
func Same(a, b v1.ResourceList) bool {
	return len(a) == len(b) && (len(a) == 0 || maps.EqualFunc(a, b, resource.Quantity.Equal))
}

// AddTimes returns sum + amount×times for numbers that are not negative, cut off before it overflows.
func AddTimes(sum, amount int64, times int) int64 {
	if times > 0 && amount > (maxAmount-sum)/int64(times) {
		return maxAmount
	}
	return sum + amount*int64(times)
}
