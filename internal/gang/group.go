// Package gang finds a pod's group and queue. It reads four APIs for groups
// and two for queues, and gives each as one type.
package gang

import (
	"cmp"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang/coscheduling"
)

// API is the API group that a PodGroup belongs to.
type API string

// The APIs that have a PodGroup.
const (
	Stencil      API = "stencil.sh"
	Volcano      API = "scheduling.volcano.sh"
	Coscheduling API = "scheduling.x-k8s.io"
	Native       API = "scheduling.k8s.io"
)

// Key identifies a group.
type Key struct {
	API             API
	Namespace, Name string
}

// String names the group as kubectl does, with its namespace.
func (k Key) String() string { return "podgroup." + string(k.API) + " " + k.Namespace + "/" + k.Name }

// Group is a PodGroup of any API. It is shared, and must not be changed.
type Group struct {
	Key
	UID types.UID
	// MinMember is at least 1, and at least the sum of the Roles' minimums.
	MinMember int
	// Expected is how many members there will be, or 0 if that is not known.
	Expected int
	Roles    []Role
	Topology v1alpha1.Topology
	// Restarts is set if the gang is to start over once it has stayed below its minimum.
	Restarts bool
	// MinResources has the keys of a container's requests, not those of a quota.
	MinResources v1.ResourceList
	// Queue is empty if the group names none.
	Queue             string
	PriorityClassName string
	// Priority is set where the API server has resolved PriorityClassName.
	Priority *int32
	// NeverPreempts is set if the group's own preemptionPolicy says so. Its PriorityClass may too.
	NeverPreempts bool
	// Unpreemptible is set if the group asks that its members not be reclaimed, and Preemptible if it lets them use reserved room.
	Unpreemptible, Preemptible bool

	// Started is true if the group's status says that it has been scheduled.
	Started bool
	// RecordsStart is true if Stencil keeps that status. Only then does a false
	// Started mean, after a restart, that the gang never started.
	RecordsStart bool

	// Invalid, if not empty, says which field cannot be read and why. The gang's
	// pods must then wait. The fields above hold what could be read.
	Invalid string
	// Unhonoured lists the fields that are set and have no effect in Stencil.
	Unhonoured []string
}

// Named returns the group that a pod itself names.
func Named(pod *v1.Pod) (Key, bool) {
	if name := pod.Labels[v1alpha1.PodGroupLabel]; name != "" {
		return Key{Stencil, pod.Namespace, name}, true
	}
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return Key{Native, pod.Namespace, *group.PodGroupName}, true
	}
	if name := pod.Annotations[volcano.KubeGroupNameAnnotationKey]; name != "" {
		return Key{Volcano, pod.Namespace, name}, true
	}
	if name := pod.Labels[coscheduling.PodGroupLabel]; name != "" {
		return Key{Coscheduling, pod.Namespace, name}, true
	}
	return Key{}, false
}

// Unpreemptible reports whether a pod, workload or group asks not to be reclaimed, and whether it says either way.
func Unpreemptible(obj metav1.Object) (asks, says bool) {
	text := cmp.Or(obj.GetLabels()[v1alpha1.PreemptibleLabel], obj.GetAnnotations()[volcano.PodPreemptable], obj.GetLabels()[volcano.PodPreemptable])
	if text == "" {
		return false, false
	}
	preemptible, err := strconv.ParseBool(text)
	return err == nil && !preemptible, err == nil
}
