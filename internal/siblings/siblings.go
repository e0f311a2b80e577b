// Package siblings lets the pods of one controller share the memory of what they
// have in common. Decoding gives each its own copy, and a list of resources alone takes 700 bytes.
package siblings

import (
	"maps"
	"reflect"
	"weak"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Index has the latest pod of each controller, and keeps none of them alive.
// The zero value works. It is not safe for concurrent use.
type Index struct {
	latest map[types.UID]weak.Pointer[v1.Pod]
	// sweepAt is the size at which the controllers whose pod is gone are forgotten.
	sweepAt int
}

// Share replaces parts of a pod by equal ones that are in memory already.
// From then on, no map, list or pointer of the pod may be written through.
func (x *Index) Share(pod *v1.Pod) {
	if sibling := x.swap(pod); sibling != nil {
		share(&pod.Labels, sibling.Labels)
		share(&pod.Annotations, sibling.Annotations)
		share(&pod.OwnerReferences, sibling.OwnerReferences)
		share(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
		share(&pod.Spec.Containers, sibling.Spec.Containers)
		share(&pod.Spec.Affinity, sibling.Spec.Affinity)
		share(&pod.Spec.NodeSelector, sibling.Spec.NodeSelector)
		share(&pod.Spec.Tolerations, sibling.Spec.Tolerations)
		share(&pod.Spec.TopologySpreadConstraints, sibling.Spec.TopologySpreadConstraints)
		share(&pod.Status.InitContainerStatuses, sibling.Status.InitContainerStatuses)
		share(&pod.Status.ContainerStatuses, sibling.Status.ContainerStatuses)
		share(&pod.Status.AllocatedResources, sibling.Status.AllocatedResources)
		share(&pod.Status.Resources, sibling.Status.Resources)
	}
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

// swap notes a pod as its controller's latest, and returns the one before, or nil.
func (x *Index) swap(pod *v1.Pod) *v1.Pod {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	if len(x.latest) >= x.sweepAt {
		x.sweep()
	}
	sibling := x.latest[owner.UID].Value()
	x.latest[owner.UID] = weak.Make(pod)
	return sibling
}

func (x *Index) sweep() {
	if x.latest == nil {
		x.latest = map[types.UID]weak.Pointer[v1.Pod]{}
	}
	maps.DeleteFunc(x.latest, func(_ types.UID, pod weak.Pointer[v1.Pod]) bool { return pod.Value() == nil })
	x.sweepAt = 2*len(x.latest) + 100
}
