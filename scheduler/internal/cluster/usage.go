package cluster

import (
	"slices"
	"unique"

	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
)

// Amount is how much of a resource a node has, and how much its pods ask for.
type Amount struct {
	Allocatable, Requested int64
}

// Lacks reports whether a request does not fit. Asking for nothing always fits,
// even on an overfull node.
func (a Amount) Lacks(request int64) bool {
	return request > 0 && request > a.Allocatable-a.Requested
}

// Usage is a node's resources and the sum of the requests on it.
type Usage struct {
	CPU, Memory, Storage, Pods Amount
	NonZeroCPU, NonZeroMemory  int64

	scalars []scalarAmount
	ports   []Port
	Cards   cards.Deck
}

type scalarAmount struct {
	name ResourceName
	Amount
}

// Size is an amount of CPU and memory.
type Size struct{ CPU, Memory int64 }

// Scalar returns the amount of an extended resource or a size of huge pages.
func (u *Usage) Scalar(name ResourceName) Amount {
	for i := range u.scalars {
		if u.scalars[i].name == name {
			return u.scalars[i].Amount
		}
	}
	return Amount{}
}

// HasPorts reports whether all of the ports are free.
func (u *Usage) HasPorts(ports []Port) bool {
	for _, want := range ports {
		if slices.ContainsFunc(u.ports, want.conflicts) {
			return false
		}
	}
	return true
}

// CopyFrom makes u an independent copy of from, reusing u's memory.
func (u *Usage) CopyFrom(from *Usage) {
	u.CPU, u.Memory, u.Storage, u.Pods = from.CPU, from.Memory, from.Storage, from.Pods
	u.NonZeroCPU, u.NonZeroMemory = from.NonZeroCPU, from.NonZeroMemory
	u.scalars = append(u.scalars[:0], from.scalars...)
	u.ports = append(u.ports[:0], from.ports...)
	from.Cards.CopyInto(&u.Cards)
}

// Clear takes all requests away.
func (u *Usage) Clear() {
	u.CPU.Requested, u.Memory.Requested, u.Storage.Requested, u.Pods.Requested = 0, 0, 0, 0
	u.NonZeroCPU, u.NonZeroMemory, u.ports = 0, 0, u.ports[:0]
	for i := range u.scalars {
		u.scalars[i].Requested = 0
	}
	u.Cards.Reset(u.Cards.Layout)
}

// Add counts one pod's request.
func (u *Usage) Add(r *Request) {
	u.add(r, 1)
	u.ports = append(u.ports, r.Ports...)
}

// AddNominee is Add for a pod that may not have been given its cards yet.
func (u *Usage) AddNominee(r *Request) {
	if u.Add(r); r.GPUs != nil && len(r.Cards.Charges) == 0 {
		u.Cards.Promise(r.GPUs)
	}
}

// Remove undoes Add.
func (u *Usage) Remove(r *Request) {
	u.add(r, -1)
	for _, port := range r.Ports {
		u.ports = without(u.ports, port)
	}
}

func (u *Usage) add(r *Request, sign int64) {
	u.Pods.Requested += sign
	u.CPU.Requested += sign * r.CPU
	u.Memory.Requested += sign * r.Memory
	u.Storage.Requested += sign * r.Storage
	u.NonZeroCPU += sign * r.NonZeroCPU
	u.NonZeroMemory += sign * r.NonZeroMemory
	for _, s := range r.Scalars {
		u.scalar(s.Name).Requested += sign * s.Amount
	}
	if r.GPUs != nil {
		u.Cards.Add(r.Cards, sign)
	}
}

func (u *Usage) setAllocatable(r *framework.Resource) {
	u.Pods.Allocatable = int64(r.AllowedPodNumber)
	u.CPU.Allocatable = r.MilliCPU
	u.Memory.Allocatable = r.Memory
	u.Storage.Allocatable = r.EphemeralStorage
	for i := range u.scalars {
		u.scalars[i].Allocatable = 0
	}
	for name, amount := range r.ScalarResources {
		u.scalar(unique.Make(name)).Allocatable = amount
	}
}

func (u *Usage) scalar(name ResourceName) *Amount {
	i := slices.IndexFunc(u.scalars, func(s scalarAmount) bool { return s.name == name })
	if i < 0 {
		i = len(u.scalars)
		u.scalars = append(u.scalars, scalarAmount{name: name})
	}
	return &u.scalars[i].Amount
}
