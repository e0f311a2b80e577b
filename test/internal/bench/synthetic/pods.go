package synthetic

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Owner is the kind of workload that the pods belong to.
type Owner int

const (
	// Deployment pods belong to a ReplicaSet, and so get default spreading.
	Deployment Owner = iota
	// Job pods get no default spreading.
	Job
	// NoOwner makes bare pods, which have no stamp either.
	NoOwner
)

const appLabel = "app"

type template struct {
	// namespace is empty for Namespace.
	namespace, name string
	pod             v1.PodTemplateSpec
	owner           *metav1.OwnerReference
}

func requests(milliCPU, mebibytes int64) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

// Template returns a small pod template as a user would write it.
func Template(app string) v1.PodTemplateSpec {
	return podTemplate(app, requests(100, 128))
}

func podTemplate(app string, requests v1.ResourceList) v1.PodTemplateSpec {
	return v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: app}},
		Spec: v1.PodSpec{Containers: []v1.Container{{
			Name:      "main",
			Image:     "registry.example.com/" + app + ":1.0",
			Resources: v1.ResourceRequirements{Requests: requests},
		}}},
	}
}

// own adds the owner of a template's pods to the workload, with the status that
// its controller would have given it.
func (g *generator) own(w *Workload, kind Owner, namespace, name string, pod v1.PodTemplateSpec, replicas int) template {
	meta := g.meta(namespace, name)
	meta.Generation = 1
	count := int32(replicas)
	t := template{namespace: namespace, name: name}

	switch kind {
	case Deployment:
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = string(meta.UID[:8])
		w.Owners = append(w.Owners, &appsv1.ReplicaSet{
			ObjectMeta: meta,
			Spec:       appsv1.ReplicaSetSpec{Replicas: &count, Selector: &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)}, Template: pod},
			Status: appsv1.ReplicaSetStatus{
				Replicas: count, FullyLabeledReplicas: count, TerminatingReplicas: new(int32(0)), ObservedGeneration: 1,
			},
		})
		t.owner = metav1.NewControllerRef(&meta, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	case Job:
		uid := string(meta.UID)
		maps.Copy(pod.Labels, map[string]string{
			batchv1.ControllerUidLabel: uid, "controller-uid": uid,
			batchv1.JobNameLabel: name, "job-name": name,
		})
		pod.Spec.RestartPolicy = v1.RestartPolicyNever
		w.Owners = append(w.Owners, &batchv1.Job{
			ObjectMeta: meta,
			Spec: batchv1.JobSpec{
				Parallelism: &count, Completions: &count, Template: pod,
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: uid}},
			},
			Status: batchv1.JobStatus{Active: count, StartTime: created.DeepCopy()},
		})
		t.owner = metav1.NewControllerRef(&meta, batchv1.SchemeGroupVersion.WithKind("Job"))
	case NoOwner:
	}
	t.pod = pod
	return t
}

func (g *generator) pod(t template, name string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: g.meta(cmp.Or(t.namespace, Namespace), name), Spec: *t.pod.Spec.DeepCopy()}
	pod.Generation = 1
	pod.Labels = maps.Clone(t.pod.Labels)
	pod.Spec.SchedulerName = SchedulerName
	pod.Status = v1.PodStatus{Phase: v1.PodPending, QOSClass: v1.PodQOSBurstable}
	if t.owner != nil {
		pod.GenerateName = t.name + "-"
		pod.OwnerReferences = []metav1.OwnerReference{*t.owner}
		pod.Labels[v1alpha1.TemplateUIDLabel] = string(t.owner.UID)
		if t.owner.Kind == "Job" {
			pod.Finalizers = []string{batchv1.JobTrackingFinalizer}
		}
	}
	g.admit(&pod.Spec)
	coredefaults.SetObjectDefaults_Pod(pod)
	return decode(pod, &v1.Pod{})
}

// admit adds what the API server's default admission plugins add.
func (g *generator) admit(spec *v1.PodSpec) {
	if spec.Priority == nil {
		spec.Priority = new(int32(0))
	}
	spec.PreemptionPolicy = new(v1.PreemptLowerPriority)
	for _, taint := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, v1.Toleration{
			Key: taint, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}

	volume := fmt.Sprintf("kube-api-access-%05x", g.random.Uint32N(1<<20))
	spec.ServiceAccountName = "default"
	spec.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: volume, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}}
	spec.Volumes = []v1.Volume{{Name: volume, VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{
		Sources: []v1.VolumeProjection{
			{ServiceAccountToken: &v1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
			{ConfigMap: &v1.ConfigMapProjection{
				LocalObjectReference: v1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []v1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &v1.DownwardAPIProjection{Items: []v1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &v1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
			}}},
		},
	}}}}
}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// decode fills an empty object from the wire form of another. A deep copy would
// still share its strings with its siblings, and be unduly cheap to compare.
func decode[T message](from, into T) T {
	data, err := from.Marshal()
	utilruntime.Must(err)
	utilruntime.Must(into.Unmarshal(data))
	return into
}

func running(pod *v1.Pod, node *v1.Node) *v1.Pod {
	pod.Spec.NodeName = node.Name
	pod.Status.Phase = v1.PodRunning
	pod.Status.StartTime = created.DeepCopy()
	pod.Status.Conditions = []v1.PodCondition{
		{Type: v1.PodScheduled, Status: v1.ConditionTrue},
		{Type: v1.PodReady, Status: v1.ConditionTrue},
	}
	return pod
}
