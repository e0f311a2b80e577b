package cluster

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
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

// Free is what is left, and never negative.
func (a Amount) Free() int64 { return max(0, a.Allocatable-a.Requested) }

// Usage is a node's resources and the sum of the requests on it.
type Usage struct {
	CPU, Memory, Storage, Pods Amount
	NonZeroCPU, NonZeroMemory  int64

	// scalars are only those that the node has, since a pod can name any number of others.
	scalars []scalarAmount
	// foreign are the devices that count as none, since Stencil cannot assign them. The list is never changed.
	foreign []v1.ResourceName
	// withPorts are the requests that have host ports.
	withPorts []*Request
	Cards     cards.State
	// deviceGPUs are the GPUs that are DRA devices. Only packing reads them.
	deviceGPUs Amount
}

type scalarAmount struct {
	name  resources.Name
	isGPU bool
	Amount
}

// Of returns a node's amount of any resource.
func (u *Usage) Of(name resources.Name) Amount {
	switch name {
	case resources.CPU:
		return u.CPU
	case resources.Memory:
		return u.Memory
	case resources.Storage:
		return u.Storage
	case resources.Pods:
		return u.Pods
	case resources.GPUMemory, resources.GPUCores:
		total, used := u.Cards.Of(name.Value())
		return Amount{total, used}
	default:
		return u.Scalar(name)
	}
}

// Scalar returns the amount of an extended resource or a size of huge pages.
func (u *Usage) Scalar(name resources.Name) Amount {
	for i := range u.scalars {
		if u.scalars[i].name == name {
			return u.scalars[i].Amount
		}
	}
	return Amount{}
}

// IsForeign reports whether the node has a device, but under a plugin that needs HAMi's scheduler.
func (u *Usage) IsForeign(name v1.ResourceName) bool { return slices.Contains(u.foreign, name) }

// HasPorts reports whether all of the ports are free.
func (u *Usage) HasPorts(ports []Port) bool {
	for _, want := range ports {
		for _, r := range u.withPorts {
			if r.usesPort(want) {
				return false
			}
		}
	}
	return true
}

// CopyFrom makes u an independent copy of from, reusing u's memory.
func (u *Usage) CopyFrom(from *Usage) {
	u.CPU, u.Memory, u.Storage, u.Pods = from.CPU, from.Memory, from.Storage, from.Pods
	u.NonZeroCPU, u.NonZeroMemory = from.NonZeroCPU, from.NonZeroMemory
	u.scalars, u.foreign = append(u.scalars[:0], from.scalars...), from.foreign
	u.withPorts = append(u.withPorts[:0], from.withPorts...)
	from.Cards.CopyInto(&u.Cards)
}

// Clear takes all requests away.
func (u *Usage) Clear() {
	u.CPU.Requested, u.Memory.Requested, u.Storage.Requested, u.Pods.Requested = 0, 0, 0, 0
	u.NonZeroCPU, u.NonZeroMemory, u.withPorts = 0, 0, u.withPorts[:0]
	for i := range u.scalars {
		u.scalars[i].Requested = 0
	}
	u.Cards.Reset(u.Cards.Layout)
}

// Add counts one pod's request.
func (u *Usage) Add(r *Request) {
	u.add(r, 1)
	if len(r.Ports) > 0 {
		u.withPorts = append(u.withPorts, r)
	}
}

// AddNominee is Add for a pod that may not have been given its cards yet.
func (u *Usage) AddNominee(r *Request) {
	u.Add(r)
	if r.GPUs != nil && len(r.Cards.Charges) == 0 {
		u.Cards.Promise(r.GPUs)
	}
}

// Remove undoes Add.
func (u *Usage) Remove(r *Request) {
	u.add(r, -1)
	if len(r.Ports) > 0 {
		u.withPorts = without(u.withPorts, r)
	}
}

func (u *Usage) add(r *Request, sign int64) {
	u.Pods.Requested += sign
	u.CPU.Requested += sign * r.CPU
	u.Memory.Requested += sign * r.Memory
	u.Storage.Requested += sign * r.Storage
	u.NonZeroCPU += sign * r.NonZeroCPU
	u.NonZeroMemory += sign * r.NonZeroMemory
	u.addScalars(r, sign)
	if r.GPUs != nil {
		u.Cards.Add(r.Cards, sign)
	}
}

func (u *Usage) addScalars(r *Request, sign int64) {
	for _, s := range r.Scalars {
		for i := range u.scalars {
			if u.scalars[i].name == s.Name {
				u.scalars[i].Requested += sign * s.Amount
			}
		}
	}
}

func (u *Usage) setAllocatable(r *framework.Resource, pods []*Pod) {
	u.Pods.Allocatable = int64(r.AllowedPodNumber)
	u.CPU.Allocatable = r.MilliCPU
	u.Memory.Allocatable = r.Memory
	u.Storage.Allocatable = r.EphemeralStorage
	u.scalars = u.scalars[:0]
	for name, amount := range r.ScalarResources {
		named := resources.Named(name)
		u.scalars = append(u.scalars, scalarAmount{named, named.IsGPU(), Amount{Allocatable: amount}})
	}
	for _, p := range pods {
		u.addScalars(p.Request, 1)
	}
}
