package cluster

import (
	"cmp"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
)

// ResourceName is an interned name, which compares as fast as a pointer.
type ResourceName = unique.Handle[v1.ResourceName]

// Request is what a pod takes from its node. It is never changed, so alike pods
// share one.
type Request struct {
	// CPU is in millicores, Memory and Storage in bytes.
	CPU, Memory, Storage int64
	// NonZeroCPU and NonZeroMemory assume a default for each container that asks
	// for nothing. Only scores use them.
	NonZeroCPU, NonZeroMemory int64
	// Scalars are extended resources and huge pages, by name, without zeros.
	Scalars []Scalar
	Ports   []Port
	// Demand is all of the resources in one list.
	Demand Demand
	// GPUs is nil for a pod without any. Cards are set only in the request of a pod that has been given some.
	GPUs  *hami.Request
	Cards cards.Holding

	withoutCards *Request
	upstream     fwk.PodResource
}

// Scalar is an amount of a named resource.
type Scalar struct {
	Name   ResourceName
	Amount int64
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
	total := (&framework.PodInfo{Pod: pod}).CalculateResource()
	r := &Request{
		CPU:           total.Resource.GetMilliCPU(),
		Memory:        total.Resource.GetMemory(),
		Storage:       total.Resource.GetEphemeralStorage(),
		NonZeroCPU:    total.Non0CPU,
		NonZeroMemory: total.Non0Mem,
		GPUs:          hami.RequestOf(pod),
		upstream:      total,
	}
	for name, amount := range total.Resource.GetScalarResources() {
		if amount != 0 && (r.GPUs == nil || !hami.IsSliceResource(name)) {
			r.Scalars = append(r.Scalars, Scalar{unique.Make(name), amount})
		}
	}
	slices.SortFunc(r.Scalars, func(a, b Scalar) int { return cmp.Compare(a.Name.Value(), b.Name.Value()) })
	r.Demand = r.demand(r.LeastOfCards())
	for _, p := range schedutil.GetHostPorts(pod) {
		r.Ports = append(r.Ports, Port{
			IP:       cmp.Or(p.HostIP, fwk.DefaultBindAllHostIP),
			Protocol: cmp.Or(p.Protocol, v1.ProtocolTCP),
			Number:   p.HostPort,
		})
	}
	return r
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
