package gang

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Queue is a Queue of any API, with its defaults. It is shared, and must not be changed.
type Queue struct {
	API  API
	Name string
	UID  types.UID
	// Spec has one spelling for each resource.
	Spec v1alpha1.QueueSpec
	// Status is not kept current by a Source.
	Status v1alpha1.QueueStatus

	// The rest is Volcano's alone. A higher Priority is served sooner, and reclaimed later.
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
		q = &Queue{API: Stencil, Name: obj.Name, UID: obj.UID, Spec: obj.Spec, Status: obj.Status}
	case *volcano.Queue:
		q = fromVolcanoQueue(obj)
	default:
		return nil, false
	}
	spec := &q.Spec
	spec.Weight, spec.Reclaimable = max(spec.Weight, 1), new(ptr.Deref(spec.Reclaimable, true))
	spec.Capability, spec.Guarantee, spec.Pools = respelt(spec.Capability), respelt(spec.Guarantee), slices.Clone(spec.Pools)
	for i := range spec.Pools {
		pool := &spec.Pools[i]
		pool.Capability, pool.Guarantee = respelt(pool.Capability), respelt(pool.Guarantee)
		if _, err := metav1.LabelSelectorAsSelector(&pool.NodeSelector); err != nil {
			q.Invalid = fmt.Sprintf("the nodeSelector of pool %.63s: %.300s", pool.Name, err)
		}
	}
	return q, true
}

// Capped reports whether the queue itself has a cap, in a pool or over all nodes.
func (q *Queue) Capped() bool {
	return len(q.Spec.Capability) > 0 || slices.ContainsFunc(q.Spec.Pools, func(p v1alpha1.QueuePool) bool { return len(p.Capability) > 0 })
}

// sameTerms ignores the status. It tells an empty list of classes, which allows none, from an absent one.
func (q *Queue) sameTerms(other *Queue) bool {
	a, b := *q, *other
	a.Status = b.Status
	return equality.Semantic.DeepEqual(a, b) && (a.Spec.PriorityClasses == nil) == (b.Spec.PriorityClasses == nil)
}

// QueueOn returns the queue that a pod, template or workload names in its own metadata, if any.
func QueueOn(obj metav1.Object) string {
	return cmp.Or(obj.GetLabels()[v1alpha1.QueueLabel], obj.GetAnnotations()[volcano.QueueNameAnnotationKey])
}

// AskedQueue returns the queue that a pod asks for: its own, or else its workload's.
// Admission copies the namespace's queue to the pod, so that is no choice of the pod's.
func AskedQueue(own, workload string, namespace map[string]string) string {
	if own == "" || own == v1alpha1.DefaultQueue || own == namespace[v1alpha1.QueueLabel] {
		return cmp.Or(workload, own)
	}
	return own
}

// QueueName returns a pod's queue: its group's, else the one that it asks for, else
// the one in its namespace's labels. The group may be nil. Naming the default queue
// is no way out of a namespace's queue.
func QueueName(asked string, group *Group, namespace map[string]string) string {
	if group != nil {
		asked = cmp.Or(group.Queue, asked)
	}
	if asked == "" || asked == v1alpha1.DefaultQueue {
		return cmp.Or(namespace[v1alpha1.QueueLabel], v1alpha1.DefaultQueue)
	}
	return asked
}
