package gang

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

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
