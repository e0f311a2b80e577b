package scheduler

import (
	"reflect"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/internal/siblings"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// NewTransform returns Trim for a whole cache, in which bound pods also share what they have in common.
func NewTransform() cache.TransformFunc {
	var (
		mu    sync.Mutex
		index siblings.Index
	)
	return func(obj any) (any, error) {
		pod, ok := obj.(*v1.Pod)
		if !ok || pod.Spec.NodeName == "" {
			return Trim(obj)
		}
		mu.Lock()
		defer mu.Unlock()
		_, err := Trim(pod)
		index.Share(pod)
		return pod, err
	}
}

// Trim is a cache transform that drops what Stencil never reads. A trimmed
// object must be patched, never written back whole.
func Trim(obj any) (any, error) {
	if meta, ok := obj.(metav1.Object); ok && meta.GetManagedFields() != nil {
		meta.SetManagedFields(nil)
	}
	switch obj := obj.(type) {
	case *v1.Pod:
		trimPod(obj)
	case *v1.Node:
		obj.Status = v1.NodeStatus{
			Allocatable:      obj.Status.Allocatable,
			Images:           obj.Status.Images,
			DeclaredFeatures: obj.Status.DeclaredFeatures,
		}
	case *appsv1.ReplicaSet:
		trimWorkload(obj, &obj.Spec.Template.Spec)
	case *appsv1.Deployment:
		trimWorkload(obj, &obj.Spec.Template.Spec)
	case *batchv1.Job:
		trimWorkload(obj, &obj.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		trimWorkload(obj, &obj.Spec.Template.Spec)
		obj.Spec.VolumeClaimTemplates = nil
	}
	return obj, nil
}

// trimWorkload keeps what says whose pods they are, and of which group.
func trimWorkload(obj metav1.Object, spec *v1.PodSpec) {
	delete(obj.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	*spec = v1.PodSpec{SchedulerName: spec.SchedulerName, SchedulingGroup: spec.SchedulingGroup}
}

// trimPod leaves a pending pod's spec whole: the plugins may read any of it. An informer
// may pass a pod twice, so it writes through nothing that the pod could share by then.
func trimPod(pod *v1.Pod) {
	if _, has := pod.Annotations[v1.LastAppliedConfigAnnotation]; has { //nolint:staticcheck // Even a delete of no key writes to the map.
		delete(pod.Annotations, v1.LastAppliedConfigAnnotation)
	}
	switch {
	case podutil.IsPodTerminal(pod):
		pod.Spec = v1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, SchedulingGroup: pod.Spec.SchedulingGroup, Priority: pod.Spec.Priority}
		pod.Status = trimTerminalStatus(pod)
	case pod.Spec.NodeName != "":
		trimBoundSpec(&pod.Spec)
		trimBoundStatus(&pod.Status, &pod.Spec)
	}
}

// trimTerminalStatus keeps how long a pod has run, if it has succeeded.
func trimTerminalStatus(pod *v1.Pod) v1.PodStatus {
	status := v1.PodStatus{Phase: pod.Status.Phase}
	if ended := workload.FinishedAt(pod); status.Phase == v1.PodSucceeded && !ended.IsZero() {
		status.StartTime = pod.Status.StartTime
		status.ContainerStatuses = []v1.ContainerStatus{{State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{FinishedAt: metav1.NewTime(ended)}}}}
	}
	return status
}

// trimBoundSpec keeps what takes room on the node or bears on other pods.
func trimBoundSpec(spec *v1.PodSpec) {
	spec.InitContainers, spec.Containers = trimContainers(spec.InitContainers), trimContainers(spec.Containers)
	spec.Volumes = keep(spec.Volumes, class.IsClaim)
	spec.EphemeralContainers, spec.SecurityContext = nil, nil
	if slices.ContainsFunc(spec.InitContainers, hasGPUs) || slices.ContainsFunc(spec.Containers, hasGPUs) { // It may be moved.
		return
	}
	spec.Tolerations, spec.NodeSelector = nil, nil
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		spec.Affinity.NodeAffinity = nil
	}
}

func hasGPUs(c v1.Container) bool {
	for name := range c.Resources.Requests {
		if resources.Named(name).IsGPU() {
			return true
		}
	}
	return false
}

func trimContainers(containers []v1.Container) []v1.Container {
	containers = slices.Clone(containers)
	for i, c := range containers {
		containers[i] = v1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	return containers
}

// trimBoundStatus keeps what a resize, a preemption and the charge on shared GPUs go by.
func trimBoundStatus(status *v1.PodStatus, spec *v1.PodSpec) {
	status.Conditions = keep(status.Conditions, func(c *v1.PodCondition) bool {
		return c.Type == v1.DisruptionTarget || c.Type == v1.PodResizePending
	})
	status.InitContainerStatuses = trimStatuses(status.InitContainerStatuses, spec.InitContainers)
	status.ContainerStatuses = trimStatuses(status.ContainerStatuses, spec.Containers)
	status.EphemeralContainerStatuses, status.HostIPs, status.PodIPs = nil, nil, nil
}

// trimStatuses has each use its container's lists of resources, which outside a resize are the same.
func trimStatuses(statuses []v1.ContainerStatus, containers []v1.Container) []v1.ContainerStatus {
	statuses = slices.Clone(statuses)
	for i := range statuses {
		s := &statuses[i]
		*s = v1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources, State: exitOf(s)}
		own := slices.IndexFunc(containers, func(c v1.Container) bool { return c.Name == s.Name })
		if own < 0 {
			continue
		}
		wanted := containers[own].Resources
		if reflect.DeepEqual(s.Resources, &wanted) {
			s.Resources = &wanted
		}
		if reflect.DeepEqual(s.AllocatedResources, wanted.Requests) {
			s.AllocatedResources = wanted.Requests
		}
	}
	return statuses
}

func exitOf(s *v1.ContainerStatus) (state v1.ContainerState) {
	if end := s.State.Terminated; end != nil {
		state.Terminated = &v1.ContainerStateTerminated{ExitCode: end.ExitCode}
	}
	return state
}

// keep copies, so that the memory of what it drops is freed.
func keep[T any](all []T, wanted func(*T) bool) []T {
	var kept []T
	for i := range all {
		if wanted(&all[i]) {
			kept = append(kept, all[i])
		}
	}
	return slices.Clip(kept)
}
