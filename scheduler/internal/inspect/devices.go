package inspect

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/devices"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

type deviceID struct{ driver, pool, name string }

// deviceGPUs returns the DRA devices that are in a class of GPUs.
func (in Inspector) deviceGPUs(ctx context.Context) (gpus []verdict.GPU) {
	classes, _ := in.State.Informers.Resource().V1().DeviceClasses().Lister().List(labels.Everything()) // A cache does not fail.
	if classes = slices.DeleteFunc(classes, func(c *resourcev1.DeviceClass) bool { return !devices.IsGPU(c) }); len(classes) == 0 {
		return nil
	}
	slices.SortFunc(classes, func(a, b *resourcev1.DeviceClass) int { return strings.Compare(a.Name, b.Name) })
	index := map[deviceID]int{}
	for _, s := range in.State.Devices.Slices() {
		for i := range s.Spec.Devices {
			d := &s.Spec.Devices[i]
			names := in.State.Devices.ClassesOf(ctx, s, d)
			own := slices.DeleteFunc(slices.Clone(classes), func(c *resourcev1.DeviceClass) bool { return !slices.Contains(names, c.Name) })
			if len(own) == 0 {
				continue
			}
			gpu := verdict.GPU{
				Node:   ptr.Deref(s.Spec.NodeName, ptr.Deref(d.NodeName, "")),
				Device: &verdict.Device{Device: d, Driver: s.Spec.Driver, Pool: s.Spec.Pool.Name, Class: own[0].Name},
			}
			if !in.hasPluginFor(gpu.Node, own) {
				gpu.Cards = 1
			}
			index[deviceID{s.Spec.Driver, s.Spec.Pool.Name, d.Name}], gpus = len(gpus), append(gpus, gpu)
		}
	}
	in.addClaims(gpus, index)
	return gpus
}

// hasPluginFor reports whether a node lists nvidia.com/gpu itself, which one of the classes stands for too.
func (in Inspector) hasPluginFor(node string, classes []*resourcev1.DeviceClass) bool {
	n := in.State.Cluster.Node(node)
	return n != nil && n.Usage.Scalar(resources.GPUs).Allocatable > 0 && slices.ContainsFunc(classes, func(c *resourcev1.DeviceClass) bool {
		return ptr.Deref(c.Spec.ExtendedResourceName, "") == string(resources.GPUs.Value())
	})
}

func (in Inspector) addClaims(gpus []verdict.GPU, index map[deviceID]int) {
	users := map[types.UID][]*v1.Pod{}
	for n := range in.State.Cluster.Nodes() {
		for _, p := range n.Pods {
			for claim := range in.State.Plugins.ClaimsHeldBy(p.Object) {
				users[claim.UID] = append(users[claim.UID], p.Object)
			}
		}
	}
	claims, _ := in.State.Informers.Resource().V1().ResourceClaims().Lister().List(labels.Everything()) // A cache does not fail.
	for _, claim := range claims {
		for _, result := range ptr.Deref(claim.Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
			i, isGPU := index[deviceID{result.Driver, result.Pool, result.Device}]
			if !isGPU || ptr.Deref(result.AdminAccess, false) {
				continue
			}
			gpu, pods := &gpus[i], users[claim.UID]
			part := in.State.Devices.PartOf(&result)
			if len(pods) == 0 {
				gpu.Holders = append(gpu.Holders, verdict.GPUHolder{Claim: claim, Cards: part})
			}
			for _, pod := range pods {
				h := in.holder(pod, part/float64(len(pods)))
				h.Claim = claim
				gpu.Holders = append(gpu.Holders, h)
			}
		}
	}
}
