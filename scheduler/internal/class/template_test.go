package class

import (
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A template names the fields that it keeps, so a field that Kubernetes adds
// would be ignored unseen. This test makes somebody decide about it.
func TestEveryFieldOfAPodHasBeenConsidered(t *testing.T) {
	for typ, fields := range map[reflect.Type]struct{ read, ignored []string }{
		reflect.TypeFor[v1.PodSpec](): {
			read: []string{
				"Volumes", "InitContainers", "Containers", "NodeSelector", "Affinity", "Tolerations", "Priority", "PreemptionPolicy",
				"Overhead", "TopologySpreadConstraints", "ResourceClaims", "Resources",
				"HostNetwork", "HostUsers", "EphemeralContainers", // through the required features
				"NodeName", "SchedulerName", "SchedulingGates", "SchedulingGroup", // by the core, pod by pod
			},
			ignored: []string{
				"RestartPolicy", "TerminationGracePeriodSeconds", "ActiveDeadlineSeconds", "DNSPolicy", "ServiceAccountName",
				"DeprecatedServiceAccount", "AutomountServiceAccountToken", "HostPID", "HostIPC", "ShareProcessNamespace",
				"SecurityContext", "ImagePullSecrets", "Hostname", "Subdomain", "HostAliases", "PriorityClassName", "DNSConfig",
				"ReadinessGates", "RuntimeClassName", "EnableServiceLinks", "SetHostnameAsFQDN", "OS", "HostnameOverride",
				"EvictionResponders",
			},
		},
		reflect.TypeFor[v1.Container](): {
			read: []string{"Image", "Ports", "Resources", "RestartPolicy", "RestartPolicyRules", "VolumeMounts"},
			ignored: []string{
				"Name", "Command", "Args", "WorkingDir", "EnvFrom", "Env", "ResizePolicy", "VolumeDevices", "LivenessProbe",
				"ReadinessProbe", "StartupProbe", "Lifecycle", "TerminationMessagePath", "TerminationMessagePolicy",
				"ImagePullPolicy", "SecurityContext", "Stdin", "StdinOnce", "TTY",
			},
		},
	} {
		for field := range typ.Fields() {
			if !slices.Contains(fields.read, field.Name) && !slices.Contains(fields.ignored, field.Name) {
				t.Errorf("%s.%s is new: if a plugin reads it, add it to templateOf and describes", typ.Name(), field.Name)
			}
		}
	}
}

func TestTheComparisonAndTheDigestAgreeOnWhichPodsAreAlike(t *testing.T) {
	cpu := func(amount string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
	}
	volume := func(source v1.VolumeSource) func(*v1.Pod) {
		return func(p *v1.Pod) { p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: "v", VolumeSource: source}) }
	}
	ownedBy := func(apiVersion, kind string) func(*v1.Pod) {
		return func(p *v1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "o", Controller: ptr.To(true)}}
		}
	}
	alike := map[string]func(*v1.Pod){
		"a name and a hostname":           func(p *v1.Pod) { p.Name, p.Spec.Hostname = "web-1", "web-1" },
		"a label that no selector reads":  func(p *v1.Pod) { p.Labels["pod-index"] = "1" },
		"a label read in other namespace": func(p *v1.Pod) { p.Labels["tier"] = "back" },
		"an environment variable":         func(p *v1.Pod) { p.Spec.Containers[0].Env = []v1.EnvVar{{Name: "RANK", Value: "1"}} },
		"a request spelt another way":     func(p *v1.Pod) { p.Spec.Containers[0].Resources.Requests = cpu("1000m") },
		"a limit":                         func(p *v1.Pod) { p.Spec.Containers[0].Resources.Limits = cpu("2") },
		"a service account's volume":      volume(v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{}}),
		"a Job as its owner":              ownedBy("batch/v1", "Job"),
	}
	unlike := map[string]func(*v1.Pod){
		"the namespace":              func(p *v1.Pod) { p.Namespace = "other" },
		"a label that is read":       func(p *v1.Pod) { p.Labels["app"] = "db" },
		"the lack of such a label":   func(p *v1.Pod) { delete(p.Labels, "app") },
		"a label that a term reads":  func(p *v1.Pod) { p.Labels["role"] = "leader" },
		"a request":                  func(p *v1.Pod) { p.Spec.Containers[0].Resources.Requests = cpu("2") },
		"an image":                   func(p *v1.Pod) { p.Spec.Containers[0].Image = "other" },
		"a host port":                func(p *v1.Pod) { p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} },
		"an init container":          func(p *v1.Pod) { p.Spec.InitContainers = p.Spec.Containers },
		"overhead":                   func(p *v1.Pod) { p.Spec.Overhead = cpu("1") },
		"a pod-level request":        func(p *v1.Pod) { p.Spec.Resources = &v1.ResourceRequirements{Requests: cpu("2")} },
		"a node selector":            func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": "x"} },
		"an affinity":                func(p *v1.Pod) { p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}} },
		"a toleration":               func(p *v1.Pod) { p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} },
		"a spread constraint":        func(p *v1.Pod) { p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{MaxSkew: 1}} },
		"the priority":               func(p *v1.Pod) { p.Spec.Priority = ptr.To[int32](1) },
		"the preemption policy":      func(p *v1.Pod) { p.Spec.PreemptionPolicy = ptr.To(v1.PreemptNever) },
		"a feature of the kubelet":   func(p *v1.Pod) { p.Spec.HostNetwork, p.Spec.HostUsers = true, ptr.To(false) },
		"a device claim":             func(p *v1.Pod) { p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu"}} },
		"a volume claim":             volume(v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{}}),
		"an image volume":            volume(v1.VolumeSource{Image: &v1.ImageVolumeSource{Reference: "weights"}}),
		"a ReplicaSet as its owner":  ownedBy("apps/v1", "ReplicaSet"),
		"a StatefulSet as its owner": ownedBy("apps/v1", "StatefulSet"),
	}

	watched := &watchedLabels{readers: map[scopedKey]int{{"team", "app"}: 1, {"elsewhere", "tier"}: 1, {key: "role"}: 1}}
	base := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web-0", Labels: map[string]string{"app": "web"}},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Image: "web", Resources: v1.ResourceRequirements{Requests: cpu("1")}}}},
	}
	for want, changes := range map[bool]map[string]func(*v1.Pod){true: alike, false: unlike} {
		for name, change := range changes {
			pod := base.DeepCopy()
			change(pod)
			a, b := templateOf(base, watched), templateOf(pod, watched)
			sibling := &Class{template: a, key: a.key(nil, base, watched)}
			if b.key(sibling, pod, watched).family != b.familyKey() && !want {
				t.Errorf("%s: its sibling gives it another family", name)
			}
			if forth, back, byKey := a.describes(pod, watched), b.describes(base, watched), sibling.key == b.key(nil, pod, watched); forth != want || back != want || byKey != want {
				t.Errorf("%s: alike by comparison %t and %t, by digest %t, want %t", name, forth, back, byKey, want)
			}
		}
	}
}
