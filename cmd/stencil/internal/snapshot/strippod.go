package snapshot

import v1 "k8s.io/api/core/v1"

func stripStatus(s *v1.PodStatus) v1.PodStatus {
	kept := v1.PodStatus{
		Phase: s.Phase, StartTime: s.StartTime, NominatedNodeName: s.NominatedNodeName,
		AllocatedResources: s.AllocatedResources, Resources: s.Resources,
		ResourceClaimStatuses: s.ResourceClaimStatuses, ExtendedResourceClaimStatus: s.ExtendedResourceClaimStatus,
		NodeAllocatableResourceClaimStatuses: s.NodeAllocatableResourceClaimStatuses,
		InitContainerStatuses:                stripContainerStatuses(s.InitContainerStatuses),
		ContainerStatuses:                    stripContainerStatuses(s.ContainerStatuses),
	}
	for _, c := range s.Conditions {
		if c.Type == v1.DisruptionTarget || c.Type == v1.PodResizePending {
			kept.Conditions = append(kept.Conditions, v1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	return kept
}

func stripContainerStatuses(statuses []v1.ContainerStatus) []v1.ContainerStatus {
	for i, s := range statuses {
		statuses[i] = v1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
		if ended := s.State.Terminated; ended != nil { // An init container that has ended gives its GPUs back, and a run's length tells of the next.
			statuses[i].State.Terminated = &v1.ContainerStateTerminated{ExitCode: ended.ExitCode, FinishedAt: ended.FinishedAt}
		}
	}
	return statuses
}
