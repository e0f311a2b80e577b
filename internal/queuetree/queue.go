// Package queuetree reads the Queues of Stencil and of Volcano as one kind, and follows their parents.
package queuetree

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
)

// Queue is a Queue of any API, with its defaults. It is shared, and must not be changed.
type Queue struct {
	Name string
	UID  types.UID
	// Spec has one spelling for each resource.
	Spec v1alpha1.QueueSpec
	// Status is not kept current by a Source.
	Status v1alpha1.QueueStatus

	// Volcano is set for one of Volcano's. Only those have the rest.
	Volcano bool
	// A higher Priority is served sooner, and reclaimed later.
	Priority int32
	// NodeGroups is nil if the queue has no affinity of its own.
	NodeGroups *NodeGroups
	// Invalid, if not empty, says why its pools cannot be read.
	Invalid string
}

// QueueOf converts a Queue of any API. The result shares memory with obj.
func QueueOf(obj runtime.Object) (*Queue, bool) {
	var q *Queue
	switch obj := obj.(type) {
	case *v1alpha1.Queue:
		q = &Queue{Name: obj.Name, UID: obj.UID, Spec: obj.Spec, Status: obj.Status}
	case *volcano.Queue:
		q = fromVolcanoQueue(obj)
	default:
		return nil, false
	}
	spec := &q.Spec
	spec.Weight, spec.Reclaimable = max(spec.Weight, 1), new(ptr.Deref(spec.Reclaimable, true))
	spec.Capability, spec.Guarantee, spec.Pools = deviceclass.Respelt(spec.Capability), deviceclass.Respelt(spec.Guarantee), slices.Clone(spec.Pools)
	for i := range spec.Pools {
		pool := &spec.Pools[i]
		pool.Capability, pool.Guarantee = deviceclass.Respelt(pool.Capability), deviceclass.Respelt(pool.Guarantee)
		if _, err := metav1.LabelSelectorAsSelector(pool.NodeSelector); pool.NodeSelector == nil {
			q.Invalid, pool.NodeSelector = fmt.Sprintf("pool %.63s: it has no nodeSelector", pool.Name), &metav1.LabelSelector{}
		} else if err != nil {
			q.Invalid = fmt.Sprintf("the nodeSelector of pool %.63s: %.300s", pool.Name, err)
		}
	}
	return q, true
}

// Capped reports whether the queue itself has a cap, in a pool or over all nodes.
func (q *Queue) Capped() bool {
	return len(q.Spec.Capability) > 0 || slices.ContainsFunc(q.Spec.Pools, func(p v1alpha1.QueuePool) bool { return len(p.Capability) > 0 })
}

// SameTerms ignores the status. It tells an empty list of classes, which allows none, from an absent one.
func (q *Queue) SameTerms(other *Queue) bool {
	a, b := *q, *other
	a.Status = b.Status
	return equality.Semantic.DeepEqual(a, b) && (a.Spec.PriorityClasses == nil) == (b.Spec.PriorityClasses == nil)
}
