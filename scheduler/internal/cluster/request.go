package cluster

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// MaxRequest is the most that a pod counts for in any resource: 1Pi. Far larger amounts would overflow.
const MaxRequest = 1 << 50

// Request is what a pod takes from its node. It is never changed, so pods that
// ask for the same can share one.
type Request struct {
	// CPU is in millicores, Memory and Storage in bytes.
	CPU, Memory, Storage int64
	// NonZeroCPU and NonZeroMemory assume a default for each container that asks
	// for nothing. Only scores use them.
	NonZeroCPU, NonZeroMemory int64
	// Scalars are extended resources and huge pages, sorted by name, without zeros.
	Scalars []resources.Scalar
	// Ports are in the order of their numbers.
	Ports []Port
	// Demand is all of the resources in one list. Until a pod has its slices, each counts as a whole card.
	Demand resources.Demand
	// GPUs is nil for a pod without any. Cards are set only in the request of a pod that has been given some.
	GPUs  *hami.Request
	Cards cards.Holding

	withoutCards *Request
	upstream     fwk.PodResource
}

// Port is a port on the node's own network.
type Port struct {
	IP       string
	Protocol v1.Protocol
	Number   int32
}

// RequestOf adds up a pod's request as the kubelet does: with init containers,
// sidecars, overhead, pod-level resources, and the larger side of a resize that
// is under way.
func RequestOf(pod *v1.Pod) *Request {
	total := totalOf(pod)
	r := &Request{
		CPU:           bounded(total.Resource.GetMilliCPU()),
		Memory:        bounded(total.Resource.GetMemory()),
		Storage:       bounded(total.Resource.GetEphemeralStorage()),
		NonZeroCPU:    bounded(total.Non0CPU),
		NonZeroMemory: bounded(total.Non0Mem),
		GPUs:          hami.RequestOf(pod),
		upstream:      total,
	}
	for name, amount := range total.Resource.GetScalarResources() {
		if amount != 0 && (r.GPUs == nil || !hami.IsSliceResource(name)) {
			r.Scalars = append(r.Scalars, resources.Scalar{Name: resources.Named(name), Amount: bounded(amount)})
		}
	}
	slices.SortFunc(r.Scalars, func(a, b resources.Scalar) int { return cmp.Compare(a.Name.Value(), b.Name.Value()) })
	r.Demand = r.demand(r.LeastOfCards(), 0)
	for _, p := range schedutil.GetHostPorts(pod) {
		r.Ports = append(r.Ports, Port{
			IP:       cmp.Or(p.HostIP, fwk.DefaultBindAllHostIP),
			Protocol: cmp.Or(p.Protocol, v1.ProtocolTCP),
			Number:   p.HostPort,
		})
	}
	slices.SortStableFunc(r.Ports, func(a, b Port) int { return cmp.Compare(a.Number, b.Number) })
	return r
}

// totalOf is upstream's CalculateResource. That takes six sums over the containers, which are
// all the same for a pod that reports no resources and leaves out no request for CPU or memory.
func totalOf(pod *v1.Pod) fwk.PodResource {
	if !sameReports(pod, &v1.Pod{Spec: pod.Spec}) || needsDefaults(pod.Spec.Containers) || needsDefaults(pod.Spec.InitContainers) {
		return (&framework.PodInfo{Pod: pod}).CalculateResource()
	}
	sum := framework.NewResource(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	return fwk.PodResource{Resource: sum, Non0CPU: sum.MilliCPU, Non0Mem: sum.Memory}
}

func needsDefaults(containers []v1.Container) bool {
	for i := range containers {
		requests := containers[i].Resources.Requests
		_, hasCPU := requests[v1.ResourceCPU]
		if _, hasMemory := requests[v1.ResourceMemory]; !hasCPU || !hasMemory {
			return true
		}
	}
	return false
}

// bounded reads a negative amount, which the API server does not admit, as one that has overflowed.
func bounded(amount int64) int64 {
	if amount < 0 {
		return MaxRequest
	}
	return min(amount, MaxRequest)
}

// demand takes a share of 0 for whole cards.
func (r *Request) demand(cards hami.Load, share int64) resources.Demand {
	a := resources.Amounts{
		resources.CPU: r.CPU, resources.Memory: r.Memory, resources.Storage: r.Storage, resources.Pods: 1,
		resources.GPUMemory: cards.Memory, resources.GPUCores: cards.Cores,
	}
	a.Add(r.Scalars, 1)
	a[resources.Cards] = cmp.Or(share, wholeCards(a[resources.GPUs]))
	return a.Demand()
}

func (r *Request) equal(o *Request) bool {
	return r.CPU == o.CPU && r.Memory == o.Memory && r.Storage == o.Storage &&
		r.NonZeroCPU == o.NonZeroCPU && r.NonZeroMemory == o.NonZeroMemory &&
		slices.Equal(r.Scalars, o.Scalars) && slices.Equal(r.Ports, o.Ports) &&
		(r.GPUs == o.GPUs || r.GPUs != nil && o.GPUs != nil && slices.Equal(r.GPUs.Containers, o.GPUs.Containers))
}

func (p Port) conflicts(o Port) bool {
	return p.Number == o.Number && p.Protocol == o.Protocol &&
		(p.IP == o.IP || p.IP == fwk.DefaultBindAllHostIP || o.IP == fwk.DefaultBindAllHostIP)
}

func (r *Request) findPort(number int32) (int, bool) {
	return slices.BinarySearchFunc(r.Ports, number, func(p Port, number int32) int { return cmp.Compare(p.Number, number) })
}

// usesPort reports whether the request has a port that conflicts with another.
func (r *Request) usesPort(other Port) bool {
	i, _ := r.findPort(other.Number)
	for ; i < len(r.Ports) && r.Ports[i].Number == other.Number; i++ {
		if r.Ports[i].conflicts(other) {
			return true
		}
	}
	return false
}
