package synthetic

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
)

// Furnished returns a copy of a pod or a ReplicaSet with all that a chart, a
// sidecar and a kubelet add in production. A running pod then has 12 KB as JSON.
// Any other object is returned as it is.
func Furnished(object runtime.Object) runtime.Object {
	switch object := object.(type) {
	case *appsv1.ReplicaSet:
		set := object.DeepCopy()
		furnish(&set.Spec.Template.ObjectMeta, &set.Spec.Template.Spec)
		return set
	case *v1.Pod:
		pod := object.DeepCopy()
		furnish(&pod.ObjectMeta, &pod.Spec)
		coredefaults.SetObjectDefaults_Pod(pod)
		pod.ManagedFields = []metav1.ManagedFieldsEntry{managed("kube-controller-manager", "", &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})}
		if pod.Spec.NodeName != "" {
			report(pod)
			pod.ManagedFields = append(pod.ManagedFields, managed("kubelet", "status", &v1.Pod{Status: v1.PodStatus{Conditions: pod.Status.Conditions}}))
		}
		return pod
	}
	return object
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func furnish(meta *metav1.ObjectMeta, spec *v1.PodSpec) {
	app := meta.Labels[appLabel]
	meta.Labels = labels.Merge(meta.Labels, labels.Set{
		"app.kubernetes.io/name": app, "app.kubernetes.io/instance": app + "-prod", "app.kubernetes.io/version": "1.0",
		"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": app + "-1.0.0",
	})
	meta.Annotations = map[string]string{
		"checksum/config": digest(app), "checksum/secret": digest(app + "secret"), "kubectl.kubernetes.io/default-container": "main",
		"prometheus.io/scrape": "true", "prometheus.io/port": "9090", "kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z",
	}
	probe := &v1.Probe{ProbeHandler: v1.ProbeHandler{HTTPGet: &v1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString("http")}}}
	main := &spec.Containers[0]
	main.Args = []string{"serve", "--config=/etc/app/config.yaml"}
	main.Ports = []v1.ContainerPort{{Name: "http", ContainerPort: 8080}, {Name: "metrics", ContainerPort: 9090}}
	main.LivenessProbe, main.ReadinessProbe = probe, probe
	main.SecurityContext = &v1.SecurityContext{RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false)}
	// A quarter of the CPU lets 30 pods fit the smallest node.
	cpu, mebibytes := main.Resources.Requests.Cpu().MilliValue()/4, main.Resources.Requests.Memory().Value()>>20
	main.Resources = v1.ResourceRequirements{Requests: requests(cpu, mebibytes), Limits: requests(4*cpu, 2*mebibytes)}
	for i := range 14 {
		main.Env = append(main.Env, v1.EnvVar{Name: fmt.Sprintf("SERVICE_%02d_URL", i), Value: fmt.Sprintf("http://%s-%02d.prod.svc:8080", app, i)})
	}
	sidecar := v1.Container{
		Name: "proxy", Image: "registry.example.com/proxy:2.4", Env: main.Env[:4], VolumeMounts: slices.Clone(main.VolumeMounts),
		Resources: v1.ResourceRequirements{Requests: requests(20, 64), Limits: requests(200, 128)},
	}
	main.VolumeMounts = append(main.VolumeMounts, v1.VolumeMount{Name: "config", MountPath: "/etc/app"})
	spec.Containers = append(spec.Containers, sidecar)
	spec.Volumes = append(spec.Volumes, v1.Volume{Name: "config", VolumeSource: v1.VolumeSource{
		ConfigMap: &v1.ConfigMapVolumeSource{LocalObjectReference: v1.LocalObjectReference{Name: app}},
	}})
}

// report fills in a pod's status as its kubelet would.
func report(pod *v1.Pod) {
	status, id := &pod.Status, sha256.Sum256([]byte(pod.UID))
	status.HostIP, status.PodIP = fmt.Sprintf("10.0.%d.%d", id[0], id[1]), fmt.Sprintf("10.%d.%d.%d", id[2], id[3], id[4])
	status.HostIPs, status.PodIPs, status.Conditions = []v1.HostIP{{IP: status.HostIP}}, []v1.PodIP{{IP: status.PodIP}}, nil
	for _, kind := range []v1.PodConditionType{v1.PodReadyToStartContainers, v1.PodInitialized, v1.PodReady, v1.ContainersReady, v1.PodScheduled} {
		status.Conditions = append(status.Conditions, v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: created, ObservedGeneration: 1})
	}
	for _, c := range pod.Spec.Containers {
		s := v1.ContainerStatus{
			Name: c.Name, Ready: true, Started: new(true), State: v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: created}},
			Image: c.Image, ImageID: c.Image + "@sha256:" + digest(c.Image), ContainerID: "containerd://" + digest(string(pod.UID)+c.Name),
			AllocatedResources: c.Resources.Requests, Resources: &c.Resources,
		}
		for _, mount := range c.VolumeMounts {
			s.VolumeMounts = append(s.VolumeMounts, v1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly})
		}
		status.ContainerStatuses = append(status.ContainerStatuses, s)
	}
}

// managed returns the entry of a manager that has set all fields of a pod.
func managed(manager, subresource string, pod *v1.Pod) metav1.ManagedFieldsEntry {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	utilruntime.Must(err)
	fields, err := json.Marshal(fieldsOf(content))
	utilruntime.Must(err)
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &created,
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: fields}, Subresource: subresource,
	}
}

type fieldSet map[string]fieldSet

// fieldsOf takes a list to be keyed by name or type, or else to be atomic.
func fieldsOf(value any) fieldSet {
	set := fieldSet{}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			set["."], set["f:"+name] = fieldSet{}, fieldsOf(field)
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			for _, key := range []string{"name", "type"} {
				if id, ok := fields[key].(string); ok {
					set[fmt.Sprintf("k:{%q:%q}", key, id)] = fieldsOf(item)
				}
			}
		}
	}
	return set
}
