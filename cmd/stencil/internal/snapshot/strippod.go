package snapshot

import v1 "k8s.io/api/core/v1"

// stripSpec names what it keeps, so that a field which Kubernetes adds is left out.
func stripSpec(s *v1.PodSpec) v1.PodSpec {
	return v1.PodSpec{
		NodeName: s.NodeName, SchedulerName: s.SchedulerName, SchedulingGates: s.SchedulingGates, SchedulingGroup: s.SchedulingGroup,
		NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations, TopologySpreadConstraints: s.TopologySpreadConstraints,
		Priority: s.Priority, PriorityClassName: s.PriorityClassName, PreemptionPolicy: s.PreemptionPolicy,
		RuntimeClassName: s.RuntimeClassName, Overhead: s.Overhead, Resources: s.Resources, ResourceClaims: s.ResourceClaims,
		HostNetwork: s.HostNetwork, HostUsers: s.HostUsers, RestartPolicy: s.RestartPolicy, ActiveDeadlineSeconds: s.ActiveDeadlineSeconds,
		InitContainers: stripContainers(s.InitContainers), Containers: stripContainers(s.Containers), Volumes: stripVolumes(s.Volumes),
	}
}

func stripContainers(containers []v1.Container) []v1.Container {
	for i, c := range containers {
		containers[i] = v1.Container{
			Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports,
			RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules,
		}
		for _, mount := range c.VolumeMounts {
			if len(mount.BindMountOptions) > 0 { // Only some kubelets have them.
				containers[i].VolumeMounts = append(containers[i].VolumeMounts, v1.VolumeMount{Name: mount.Name, BindMountOptions: mount.BindMountOptions})
			}
		}
	}
	return containers
}

func stripVolumes(volumes []v1.Volume) (kept []v1.Volume) {
	for _, v := range volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			readAnnotations(v.Ephemeral.VolumeClaimTemplate.Annotations)
		}
		source := v1.VolumeSource{
			PersistentVolumeClaim: v.PersistentVolumeClaim, Ephemeral: v.Ephemeral, Image: v.Image,
			AWSElasticBlockStore: v.AWSElasticBlockStore, GCEPersistentDisk: v.GCEPersistentDisk, AzureDisk: v.AzureDisk,
		}
		if d := v.ISCSI; d != nil {
			source.ISCSI = &v1.ISCSIVolumeSource{IQN: d.IQN, ReadOnly: d.ReadOnly}
		}
		if d := v.RBD; d != nil {
			source.RBD = &v1.RBDVolumeSource{CephMonitors: d.CephMonitors, RBDPool: d.RBDPool, RBDImage: d.RBDImage, ReadOnly: d.ReadOnly}
		}
		if source != (v1.VolumeSource{}) {
			kept = append(kept, v1.Volume{Name: v.Name, VolumeSource: source})
		}
	}
	return kept
}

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
		if ended := s.State.Terminated; ended != nil { // An init container that has ended gives its GPUs back.
			statuses[i].State.Terminated = &v1.ContainerStateTerminated{ExitCode: ended.ExitCode}
		}
	}
	return statuses
}
