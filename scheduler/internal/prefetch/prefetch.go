// Package prefetch brings objects into the processor's cache before they are used.
//
// A pod is some forty small allocations, and in a backlog none of them is in the
// cache. Code that reads one at a time waits for memory at each. These functions
// read them with no other work between, so that the waits overlap. They have no
// other effect: a field that they leave out only costs time.
package prefetch

import (
	"runtime"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Pod reads what taking in a pod and holding its room will.
func Pod(pod *v1.Pod) {
	spec := &pod.Spec
	sum := head(pod.UID) + head(pod.Name) + head(pod.Namespace) + head(spec.SchedulerName) + head(pod.Status.Phase) +
		len(pod.Labels) + len(spec.TopologySpreadConstraints) + isSet(spec.Priority)
	for i := range pod.OwnerReferences {
		ref := &pod.OwnerReferences[i]
		sum += head(ref.UID) + head(ref.Kind) + head(ref.APIVersion) + isSet(ref.Controller)
	}
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Ports)
	}
	for i := range spec.Volumes {
		sum += isSet(spec.Volumes[i].PersistentVolumeClaim)
	}
	runtime.KeepAlive(sum)
}

// Template reads what finding a pod's class will, beyond that.
func Template(pod *v1.Pod) {
	spec := &pod.Spec
	sum := isSet(spec.PreemptionPolicy)
	for i := range spec.Containers {
		c := &spec.Containers[i]
		sum += head(c.Image) + len(c.Resources.Requests) + len(c.RestartPolicyRules)
		for j := range c.VolumeMounts {
			sum += len(c.VolumeMounts[j].BindMountOptions)
		}
	}
	for i := range spec.Volumes {
		sum += isSet(spec.Volumes[i].Image) + isSet(spec.Volumes[i].EmptyDir)
	}
	for i := range spec.Tolerations {
		t := &spec.Tolerations[i]
		sum += head(t.Key) + head(t.Effect) + head(t.Operator) + isSet(t.TolerationSeconds)
	}
	runtime.KeepAlive(sum)
}

// Node reads what approving a node that exists, and holding room on it, will.
func Node(n *cluster.Node) {
	info := n.Info
	lengths := len(n.Object.Spec.Taints) + len(n.Pods) + len(info.Pods)
	amounts := n.Usage.CPU.Requested + n.Usage.NonZeroCPU + info.Allocatable.MilliCPU + info.Requested.MilliCPU + info.NonZeroRequested.MilliCPU
	runtime.KeepAlive(int64(lengths) + amounts + info.Generation)
}

func head[S ~string](s S) int {
	if s == "" {
		return 0
	}
	return int(s[0])
}

// isSet also reads what p points to.
func isSet[T comparable](p *T) int {
	var zero T
	if p == nil || *p == zero {
		return 0
	}
	return 1
}
