package class

import (
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Fit is the part of a class's request that the profile checks against a node.
type Fit struct {
	pods, cpu, memory, storage int64
	scalars                    []scalar
	ports                      []cluster.Port
	// Cards is nil for pods without GPUs.
	Cards *cards.Picker

	// refusals are shared among nodes, by what the nodes lack.
	refusals map[shortage]*fwk.Status
	empty    cluster.Usage // scratch
}

type scalar struct {
	cluster.Scalar

	// backedByDevices leaves a node that does not list the resource to the device plugin's filter.
	backedByDevices bool
}

// shortage has a bit for each resource that a node lacks, and one if it would lack any when empty.
type shortage struct {
	resources uint64
	hopeless  bool
}

var portTaken = fwk.NewStatus(fwk.Unschedulable, nodeports.ErrReason)

func newFit(plugins *upstream.Plugins, request *cluster.Request) Fit {
	var f Fit
	if request.GPUs != nil {
		f.Cards = cards.NewPicker(request.GPUs)
	}
	profile := plugins.Profile
	if profile.Filters.Ports {
		f.ports = request.Ports
	}
	if !profile.Filters.Resources {
		return f
	}
	f.pods, f.cpu, f.memory, f.storage = 1, request.CPU, request.Memory, request.Storage
	for _, s := range request.Scalars {
		if !ignored(profile, s.Name.Value()) {
			f.scalars = append(f.scalars, scalar{s, plugins.BackedByDevices(s.Name.Value())})
		}
	}
	return f
}

func ignored(profile *upstream.Profile, name v1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	return v1helper.IsExtendedResourceName(name) &&
		(slices.Contains(profile.Fit.IgnoredResources, string(name)) || slices.Contains(profile.Fit.IgnoredResourceGroups, group))
}

// On reports whether a pod of the class has room.
func (f *Fit) On(u *cluster.Usage) bool {
	return f.besidesCards(u) && (f.Cards == nil || f.Cards.Fits(&u.Cards))
}

func (f *Fit) besidesCards(u *cluster.Usage) bool {
	if u.Pods.Lacks(f.pods) || u.CPU.Lacks(f.cpu) || u.Memory.Lacks(f.memory) || u.Storage.Lacks(f.storage) {
		return false
	}
	for _, s := range f.scalars {
		if s.lackedBy(u) {
			return false
		}
	}
	return u.HasPorts(f.ports)
}

// Smallest is the size below which no node has room.
func (f *Fit) Smallest() cluster.Size { return cluster.Size{CPU: f.cpu, Memory: f.memory} }

// Count returns how many pods of the class have room, or more if that depends on devices.
func (f *Fit) Count(u *cluster.Usage) int {
	if !f.On(u) {
		return 0
	}
	if len(f.ports) > 0 {
		return 1
	}
	count := int64(math.MaxInt16)
	limit := func(have cluster.Amount, request int64) {
		if request > 0 && have.Allocatable > 0 {
			count = min(count, (have.Allocatable-have.Requested)/request)
		}
	}
	limit(u.Pods, f.pods)
	limit(u.CPU, f.cpu)
	limit(u.Memory, f.memory)
	limit(u.Storage, f.storage)
	for _, s := range f.scalars {
		limit(u.Scalar(s.Name), s.Amount)
	}
	if f.Cards != nil && u.Cards.Layout != nil {
		count = min(count, f.Cards.Count(&u.Cards))
	}
	return int(count)
}

// CountWhenEmpty is Count for the node without its pods.
func (f *Fit) CountWhenEmpty(u *cluster.Usage) int {
	f.empty.CopyFrom(u)
	f.empty.Clear()
	return f.Count(&f.empty)
}

func (s scalar) lackedBy(u *cluster.Usage) bool {
	have := u.Scalar(s.Name)
	return have.Lacks(s.Amount) && (have.Allocatable > 0 || !s.backedByDevices)
}

// Refusal says, in kube-scheduler's words, why On is false.
func (f *Fit) Refusal(u *cluster.Usage) *fwk.Status {
	if !u.HasPorts(f.ports) {
		return portTaken
	}
	if f.Cards != nil && f.besidesCards(u) {
		return f.Cards.Refusal(&u.Cards)
	}
	var (
		short shortage
		bit   uint64 = 1
	)
	f.eachResource(u, func(_ v1.ResourceName, lacks, hopeless bool) {
		if lacks {
			short.resources |= bit
			short.hopeless = short.hopeless || hopeless
		}
		bit <<= 1
	})
	status := f.refusals[short]
	if status == nil {
		status = f.describe(u, short.hopeless)
		if f.refusals == nil {
			f.refusals = map[shortage]*fwk.Status{}
		}
		f.refusals[short] = status
	}
	return status
}

func (f *Fit) describe(u *cluster.Usage, hopeless bool) *fwk.Status {
	var reasons []string
	f.eachResource(u, func(name v1.ResourceName, lacks, _ bool) {
		switch {
		case lacks && name == v1.ResourcePods:
			reasons = append(reasons, "Too many pods")
		case lacks:
			reasons = append(reasons, "Insufficient "+string(name))
		}
	})
	if hopeless {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasons...)
	}
	return fwk.NewStatus(fwk.Unschedulable, reasons...)
}

func (f *Fit) eachResource(u *cluster.Usage, visit func(name v1.ResourceName, lacks, hopeless bool)) {
	visit(v1.ResourcePods, u.Pods.Lacks(f.pods), false)
	visit(v1.ResourceCPU, u.CPU.Lacks(f.cpu), f.cpu > u.CPU.Allocatable)
	visit(v1.ResourceMemory, u.Memory.Lacks(f.memory), f.memory > u.Memory.Allocatable)
	visit(v1.ResourceEphemeralStorage, u.Storage.Lacks(f.storage), f.storage > u.Storage.Allocatable)
	for _, s := range f.scalars {
		visit(s.Name.Value(), s.lackedBy(u), s.Amount > u.Scalar(s.Name).Allocatable)
	}
}
