package queuetree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/internal/quantity"
)

const (
	// NodeGroupLabel names the group of a node, for the affinity of Volcano's queues.
	NodeGroupLabel = "volcano.sh/nodegroup-name"
	// nodeGroupLimits is an annotation with a queue's caps by node group, as JSON.
	nodeGroupLimits = "volcano.sh/nodegroup-resource-limits"
	// volcanoRoot is above each of Volcano's queues that names no other parent.
	volcanoRoot = "root"
)

// NodeGroups are values of NodeGroupLabel.
type NodeGroups struct {
	// With Only set, work goes to no other group. It never goes to one in Never.
	Only, Never []string
	// Rather are taken first, and RatherNot last.
	Rather, RatherNot []string
}

func fromVolcanoQueue(obj *volcano.Queue) *Queue {
	spec := &obj.Spec
	q := &Queue{Volcano: true, Name: obj.Name, UID: obj.UID, Priority: max(0, spec.Priority), NodeGroups: nodeGroupsOf(spec.Affinity), Spec: v1alpha1.QueueSpec{
		Parent: cmp.Or(spec.Parent, volcanoRoot), Weight: spec.Weight, Capability: volcanoCaps(spec.Capability),
		Guarantee: quota.Max(deviceclass.Respelt(spec.Deserved), deviceclass.Respelt(spec.Guarantee.Resource)), Reclaimable: spec.Reclaimable,
		// Without Volcano's controller the state stays empty, which has to mean open.
		Closed: obj.Status.State == volcano.QueueStateClosed || obj.Status.State == volcano.QueueStateClosing,
	}}
	q.Spec.Guarantee = quota.RemoveZeros(q.Spec.Guarantee)
	if obj.Name == volcanoRoot { // It stands for the cluster, and Volcano fills these in itself.
		q.Spec.Parent, q.Spec.Guarantee, q.Spec.Reclaimable = "", nil, nil
	}
	if text, limited := obj.Annotations[nodeGroupLimits]; limited {
		var limits map[string]v1.ResourceList
		if err := quantity.Unmarshal([]byte(text), &limits); err != nil {
			q.Invalid, limits = fmt.Sprintf("annotation %s: %.300s", nodeGroupLimits, err), nil
		}
		for _, group := range slices.Sorted(maps.Keys(limits)) {
			q.Spec.Pools = append(q.Spec.Pools, v1alpha1.QueuePool{
				Name: group, NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{NodeGroupLabel: group}}, Capability: limits[group],
			})
		}
	}
	return q
}

// volcanoCaps leaves out the zeros that Volcano reads as no limit: those of CPU, memory and DRA devices.
func volcanoCaps(capability v1.ResourceList) v1.ResourceList {
	caps := deviceclass.Respelt(capability)
	maps.DeleteFunc(caps, func(name v1.ResourceName, amount resource.Quantity) bool {
		class, _ := deviceclass.Of(name)
		return amount.IsZero() && (name == v1.ResourceCPU || name == v1.ResourceMemory || class != "")
	})
	return caps
}

func nodeGroupsOf(affinity *volcano.Affinity) *NodeGroups {
	if affinity == nil {
		return nil
	}
	to, from := ptr.Deref(affinity.NodeGroupAffinity, volcano.NodeGroupAffinity{}), ptr.Deref(affinity.NodeGroupAntiAffinity, volcano.NodeGroupAntiAffinity{})
	return &NodeGroups{
		Only: to.RequiredDuringSchedulingIgnoredDuringExecution, Rather: to.PreferredDuringSchedulingIgnoredDuringExecution,
		Never: from.RequiredDuringSchedulingIgnoredDuringExecution, RatherNot: from.PreferredDuringSchedulingIgnoredDuringExecution,
	}
}
