package hami

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The resources of a container. Nodes offer only the first. Memory and cores are for each card.
const (
	ResourceCount         v1.ResourceName = "nvidia.com/gpu"
	ResourceMemory        v1.ResourceName = "nvidia.com/gpumem"
	ResourceMemoryPercent v1.ResourceName = "nvidia.com/gpumem-percentage"
	ResourceCores         v1.ResourceName = "nvidia.com/gpucores"
	// ResourcePriority has no bearing on placement.
	ResourcePriority v1.ResourceName = "nvidia.com/priority"
)

var sliceResources = []v1.ResourceName{ResourceMemory, ResourceMemoryPercent, ResourceCores, ResourcePriority}

// IsSliceResource reports whether a resource says how to use a card, and so is no amount of a node's.
func IsSliceResource(name v1.ResourceName) bool { return slices.Contains(sliceResources, name) }

// Request is what a pod asks of a node's cards.
type Request struct {
	// Containers are the init containers and then the others, those without GPUs too.
	Containers []Container
	Selection
	// Sliced is set if a container names a slice resource.
	Sliced bool
}

// Container is one container's request, with HAMi's defaults.
type Container struct {
	Role  Role
	Cards int64
	// Memory wins over Percent, unless it is 0.
	Memory, Percent, Cores int64
}

// Role says when a container runs.
type Role uint8

// The roles.
const (
	App Role = iota
	// Init containers run one at a time, beside the sidecars before them.
	Init
	// Sidecar is an init container that keeps running.
	Sidecar
)

// RequestOf returns nil for a pod that asks for no GPU. It reads requests: for
// these resources the API server copies them from limits, and lets the two not differ.
func RequestOf(pod *v1.Pod) *Request {
	spec := &pod.Spec
	if !slices.ContainsFunc(spec.Containers, wantsCards) && !slices.ContainsFunc(spec.InitContainers, wantsCards) {
		return nil
	}
	r := &Request{Selection: selectionOf(pod.Annotations)}
	for i := range spec.InitContainers {
		c, role := &spec.InitContainers[i], Init
		if ptr.Deref(c.RestartPolicy, "") == v1.ContainerRestartPolicyAlways {
			role = Sidecar
		}
		r.add(c.Resources.Requests, role)
	}
	for i := range spec.Containers {
		r.add(spec.Containers[i].Resources.Requests, App)
	}
	return r
}

func wantsCards(c v1.Container) bool { return amount(c.Resources.Requests, ResourceCount) > 0 }

// amount is cut off far above what any card has, so that products cannot overflow.
func amount(list v1.ResourceList, name v1.ResourceName) int64 {
	const limit = 1 << 48
	q := list[name]
	if q.CmpInt64(limit) > 0 {
		return limit
	}
	return max(0, q.Value())
}

func (r *Request) add(list v1.ResourceList, role Role) {
	c := Container{
		Role:    role,
		Cards:   min(amount(list, ResourceCount), MaxCards+1),
		Memory:  amount(list, ResourceMemory),
		Percent: min(amount(list, ResourceMemoryPercent), 100),
		Cores:   min(amount(list, ResourceCores), 100),
	}
	_, hasCores := list[ResourceCores]
	_, hasMemory := list[ResourceMemory]
	_, hasPercent := list[ResourceMemoryPercent]
	if !hasCores && (c.Percent == 100 || !hasMemory && !hasPercent) {
		c.Cores = 100
	}
	if c.Memory == 0 && c.Percent == 0 {
		c.Percent = 100
	}
	r.Containers = append(r.Containers, c)
	r.Sliced = r.Sliced || c.Cards > 0 && (hasCores || hasMemory || hasPercent)
}

// NeedsCards reports whether the pod cannot run on a node with the plain NVIDIA plugin.
func (r *Request) NeedsCards() bool { return r.Sliced || r.Narrows() }

// Load is an amount of a card.
type Load struct{ Slots, Memory, Cores int64 }

// Plus adds another load some number of times, which may be negative.
func (l Load) Plus(o Load, times int64) Load {
	return Load{l.Slots + times*o.Slots, l.Memory + times*o.Memory, l.Cores + times*o.Cores}
}

// On returns what the container takes of a card with that much memory.
func (c *Container) On(cardMemory int64) Load {
	memory := c.Memory
	if memory == 0 {
		memory = max(1, cardMemory*c.Percent/100) // In the container, 0 means unlimited.
	}
	return Load{Slots: 1, Memory: memory, Cores: c.Cores}
}

// On returns what the pod takes of cards that all have that much memory.
func (r *Request) On(cardMemory int64) Load {
	return r.Peak(func(i int) Load {
		c := &r.Containers[i]
		return Load{}.Plus(c.On(cardMemory), c.Cards)
	})
}

// Peak returns the most that the pod takes at one time, given what each container takes.
func (r *Request) Peak(loadOf func(container int) Load) Load {
	var running, peak Load
	for i := range r.Containers {
		now := running.Plus(loadOf(i), 1)
		if r.Containers[i].Role != Init {
			running = now
		}
		peak = Load{max(peak.Slots, now.Slots), max(peak.Memory, now.Memory), max(peak.Cores, now.Cores)}
	}
	return peak
}

// WithoutSlices returns a pod as the kubelet fits it: without the resources that no node offers.
func WithoutSlices(pod *v1.Pod) *v1.Pod {
	strip := func(containers []v1.Container) []v1.Container {
		containers = slices.Clone(containers)
		for i := range containers {
			r := &containers[i].Resources
			r.Requests = maps.Clone(r.Requests)
			for _, name := range sliceResources {
				delete(r.Requests, name)
			}
		}
		return containers
	}
	stripped := *pod
	stripped.Spec.InitContainers, stripped.Spec.Containers = strip(pod.Spec.InitContainers), strip(pod.Spec.Containers)
	return &stripped
}
