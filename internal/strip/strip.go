// Package strip keeps of a pod what decides its node, and so drops what could be
// secret. Its functions change what they are given.
package strip

import (
	"maps"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// readDomains are those whose annotations bear on placement. Any other may hold
// anything: kubectl keeps a whole manifest in one.
var readDomains = []string{
	"stencil.sh", "hami.io", "nvidia.com", "volcano.sh", "scheduling.k8s.io", "resource.kubernetes.io",
	"pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "storageclass.kubernetes.io", "storage.alpha.kubernetes.io",
	"leaderworkerset.sigs.k8s.io", "alpha.jobset.sigs.k8s.io", "karpenter.sh", "cluster-autoscaler.kubernetes.io",
}

// Annotations keeps those that Stencil reads.
func Annotations(annotations map[string]string) map[string]string {
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		for _, read := range readDomains {
			if strings.HasSuffix("."+domain, "."+read) {
				return false
			}
		}
		return key != v1.MirrorPodAnnotationKey
	})
	return annotations
}

// Template strips a pod template.
func Template(t *v1.PodTemplateSpec) {
	t.ObjectMeta, t.Spec = metav1.ObjectMeta{Labels: t.Labels, Annotations: Annotations(t.Annotations)}, Spec(&t.Spec)
}

// Spec names what it keeps, so that a field which Kubernetes adds is left out.
func Spec(s *v1.PodSpec) v1.PodSpec {
	return v1.PodSpec{
		NodeName: s.NodeName, SchedulerName: s.SchedulerName, SchedulingGates: s.SchedulingGates, SchedulingGroup: s.SchedulingGroup,
		NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations, TopologySpreadConstraints: s.TopologySpreadConstraints,
		Priority: s.Priority, PriorityClassName: s.PriorityClassName, PreemptionPolicy: s.PreemptionPolicy,
		RuntimeClassName: s.RuntimeClassName, Overhead: s.Overhead, Resources: s.Resources, ResourceClaims: s.ResourceClaims,
		HostNetwork: s.HostNetwork, HostUsers: s.HostUsers, RestartPolicy: s.RestartPolicy,
		ActiveDeadlineSeconds: s.ActiveDeadlineSeconds, TerminationGracePeriodSeconds: s.TerminationGracePeriodSeconds,
		InitContainers: Containers(s.InitContainers), Containers: Containers(s.Containers), Volumes: volumes(s.Volumes),
	}
}

// Containers keeps what they take of a node.
func Containers(containers []v1.Container) []v1.Container {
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

func volumes(all []v1.Volume) (kept []v1.Volume) {
	for _, v := range all {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			Annotations(v.Ephemeral.VolumeClaimTemplate.Annotations)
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
