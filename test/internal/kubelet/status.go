package kubelet

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func running(now metav1.Time) v1.ContainerState {
	return v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: now}}
}

func completed(now metav1.Time) v1.ContainerState {
	return v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}}
}

func killed(now metav1.Time) v1.ContainerState {
	return v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Reason: "Error", ExitCode: 143, FinishedAt: now}}
}

func finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// setRejected follows the real kubelet, which gives even a rejected pod a start
// time, and drops the conditions that it owns, PodScheduled among them.
func setRejected(pod *v1.Pod, rejection *Rejection, now metav1.Time) {
	status := &pod.Status
	status.Phase, status.Reason, status.Message = v1.PodFailed, rejection.Reason, Rejected+": "+rejection.Message
	status.StartTime, status.ObservedGeneration, status.NominatedNodeName = &now, pod.Generation, ""
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodScheduled })
}

// setStatus gives pods no IP address, so that nothing is ever sent to one.
func setStatus(pod *v1.Pod, phase v1.PodPhase, state v1.ContainerState, now metav1.Time) {
	status := &pod.Status
	status.Phase = phase
	if status.StartTime == nil {
		status.StartTime = &now
	}
	setCondition(status, v1.PodScheduled, true, now)
	setCondition(status, v1.PodInitialized, phase != v1.PodPending, now)
	setCondition(status, v1.ContainersReady, phase == v1.PodRunning, now)
	setCondition(status, v1.PodReady, phase == v1.PodRunning && len(pod.Spec.ReadinessGates) == 0, now)

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		initState := state
		if sidecar := ptr.Deref(c.RestartPolicy, "") == v1.ContainerRestartPolicyAlways; !sidecar && phase != v1.PodPending {
			initState = completed(*status.StartTime)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, initState))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, state))
	}
}

func containerStatus(c v1.Container, state v1.ContainerState) v1.ContainerStatus {
	up := state.Running != nil
	return v1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: up, Started: &up}
}

func setCondition(status *v1.PodStatus, kind v1.PodConditionType, holds bool, now metav1.Time) {
	want := v1.PodCondition{Type: kind, Status: v1.ConditionFalse, LastTransitionTime: now}
	if holds {
		want.Status = v1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, want)
	} else if status.Conditions[i].Status != want.Status {
		status.Conditions[i] = want
	}
}
