package cluster

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// requestLike is RequestOf, but shares another pod's request, less its cards, if the two
// ask for the same. Adding up a request allocates up to 12 kB, and comparing allocates nothing.
func requestLike(pod *v1.Pod, other *Pod) *Request {
	theirs := other.Request.asked()
	if (onlyBound(other.Object, pod) || SameDemands(pod, other.Object)) && sameReports(pod, other.Object) {
		return theirs
	}
	if r := RequestOf(pod); !r.equal(theirs) {
		return r
	}
	return theirs
}

// onlyBound reports whether a pod's spec has only gained its node. Any other change raises the generation.
func onlyBound(before, after *v1.Pod) bool {
	return before.Spec.NodeName == "" && after.Spec.NodeName != "" &&
		before.Generation != 0 && before.Generation == after.Generation && before.UID == after.UID
}

// SameDemands reports whether the specs of two pods ask for the same resources and ports.
func SameDemands(a, b *v1.Pod) bool {
	return sameContainers(a.Spec.Containers, b.Spec.Containers) &&
		sameContainers(a.Spec.InitContainers, b.Spec.InitContainers) &&
		resources.Same(a.Spec.Overhead, b.Spec.Overhead) &&
		resources.Same(requestsIn(a.Spec.Resources), requestsIn(b.Spec.Resources))
}

func sameContainers(a, b []v1.Container) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		x, y := &a[i], &b[i]
		if !slices.Equal(x.Ports, y.Ports) || !ptr.Equal(x.RestartPolicy, y.RestartPolicy) ||
			!resources.Same(x.Resources.Requests, y.Resources.Requests) {
			return false
		}
	}
	return true
}

// sameReports compares the resources in the statuses of two pods with the same demands. During a resize, those count too.
func sameReports(a, b *v1.Pod) bool {
	x, y := &a.Status, &b.Status
	return len(x.NodeAllocatableResourceClaimStatuses)+len(y.NodeAllocatableResourceClaimStatuses) == 0 &&
		resourcehelper.IsPodResizeInfeasible(a) == resourcehelper.IsPodResizeInfeasible(b) &&
		resources.Same(x.AllocatedResources, y.AllocatedResources) &&
		resources.Same(requestsIn(x.Resources), requestsIn(y.Resources)) &&
		sameContainerReports(a.Spec.Containers, b.Spec.Containers, x.ContainerStatuses, y.ContainerStatuses) &&
		sameContainerReports(a.Spec.InitContainers, b.Spec.InitContainers, x.InitContainerStatuses, y.InitContainerStatuses)
}

func sameContainerReports(a, b []v1.Container, aStatuses, bStatuses []v1.ContainerStatus) bool {
	for i := range a {
		aAllocated, aApplied := reportOf(a[i].Name, aStatuses)
		bAllocated, bApplied := reportOf(b[i].Name, bStatuses)
		if !resources.Same(aAllocated, bAllocated) || !resources.Same(aApplied, bApplied) {
			return false
		}
	}
	return true
}

func reportOf(container string, statuses []v1.ContainerStatus) (allocated, applied v1.ResourceList) {
	for i := range statuses {
		if s := &statuses[i]; s.Name == container {
			return s.AllocatedResources, requestsIn(s.Resources)
		}
	}
	return nil, nil
}

func requestsIn(r *v1.ResourceRequirements) v1.ResourceList {
	if r == nil {
		return nil
	}
	return r.Requests
}
