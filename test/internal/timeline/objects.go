package timeline

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const (
	tenantLabel               = "example.com/tenant"
	expectedRuntimeAnnotation = "stencil.sh/expected-runtime"

	// For each GPU, a pod asks for half of what a node has, so only GPUs run short.
	podCPUs, podGiB   = 4, 32
	nodeCPUs, nodeGiB = 2 * podCPUs, 2 * podGiB
)

// epoch is the time of the first arrival.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// objects turns a setup into what an API server would hold.
type objects struct {
	Setup
	// namespaces has a valid name for each tenant's namespace and queue.
	namespaces map[string]string
	// specs are shared by the pods of one size, which nothing changes in place.
	specs map[int]v1.PodSpec
}

func newObjects(s Setup) *objects {
	o := &objects{Setup: s, namespaces: map[string]string{}, specs: map[int]v1.PodSpec{}}
	for i, tenant := range s.Nodes.Tenants() {
		o.namespaces[tenant] = "tenant-" + strconv.Itoa(i)
	}
	return o
}

func meta(namespace, name string, created time.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created)}
}

func amounts(gpus, cpusEach, gibEach int) v1.ResourceList {
	return v1.ResourceList{
		trace.GPU:         *resource.NewQuantity(int64(gpus), resource.DecimalSI),
		v1.ResourceCPU:    *resource.NewQuantity(int64(gpus*cpusEach), resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(int64(gpus*gibEach)<<30, resource.BinarySI),
	}
}

// cluster returns each tenant's namespace, queue and nodes.
func (o *objects) cluster() (all []runtime.Object) {
	for _, tenant := range o.Nodes.Tenants() {
		name := o.namespaces[tenant]
		namespace := &v1.Namespace{ObjectMeta: meta("", name, epoch)}
		namespace.Labels = map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled, v1alpha1.QueueLabel: name}
		queue := &v1alpha1.Queue{ObjectMeta: meta("", name, epoch), Spec: v1alpha1.QueueSpec{Weight: 1}}
		if o.Layout == Shared {
			queue.Spec.Guarantee = v1.ResourceList{trace.GPU: *resource.NewQuantity(int64(o.Nodes[tenant]*o.NodeGPUs), resource.DecimalSI)}
		}
		all = append(all, namespace, queue)
		for i := range o.Nodes[tenant] {
			all = append(all, o.node(name, i))
		}
	}
	return all
}

func (o *objects) node(namespace string, i int) *v1.Node {
	node := &v1.Node{ObjectMeta: meta("", fmt.Sprintf("%s-node-%03d", namespace, i), epoch)}
	node.Labels = map[string]string{v1.LabelHostname: node.Name, tenantLabel: namespace}
	capacity := amounts(o.NodeGPUs, nodeCPUs, nodeGiB)
	capacity[v1.ResourcePods] = *resource.NewQuantity(int64(max(110, o.NodeGPUs)), resource.DecimalSI)
	node.Status = v1.NodeStatus{
		Capacity: capacity, Allocatable: capacity,
		Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
	}
	return node
}

// owners returns the Job of the history's job with that index, and its PodGroup if it has several pods.
func (o *objects) owners(index int, estimate time.Duration) (*batchv1.Job, *v1alpha1.PodGroup) {
	job := o.Jobs[index]
	pods, gpus := o.Pods(job)
	owner := &batchv1.Job{ObjectMeta: meta(o.namespaces[job.Tenant], fmt.Sprintf("job-%07d", index), epoch.Add(job.Arrival))}
	owner.Status.StartTime = &owner.CreationTimestamp
	owner.Spec = batchv1.JobSpec{
		Parallelism: new(int32(pods)), Completions: new(int32(pods)),
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: string(owner.UID)}},
		Template: v1.PodTemplateSpec{Spec: o.spec(gpus)},
	}

	template := &owner.Spec.Template
	template.Labels = map[string]string{batchv1.ControllerUidLabel: string(owner.UID), batchv1.JobNameLabel: owner.Name}
	if o.Layout == Own {
		template.Spec.NodeSelector = map[string]string{tenantLabel: owner.Namespace}
	}
	if o.Preemptible {
		template.Labels[v1alpha1.PreemptibleLabel] = "true"
	}
	if seconds := int64(estimate / time.Second); o.Knowledge == Guesses {
		template.Annotations = map[string]string{expectedRuntimeAnnotation: fmt.Sprintf("%ds", seconds)}
	} else if seconds > 0 {
		template.Spec.ActiveDeadlineSeconds = &seconds
	}
	if pods == 1 {
		return owner, nil
	}

	group := &v1alpha1.PodGroup{
		ObjectMeta: meta(owner.Namespace, owner.Name+"-gang", owner.CreationTimestamp.Time),
		Spec:       v1alpha1.PodGroupSpec{MinMember: int32(pods)},
	}
	template.Labels[v1alpha1.PodGroupLabel] = group.Name
	return owner, group
}

func (o *objects) spec(gpus int) v1.PodSpec {
	if _, ok := o.specs[gpus]; !ok {
		pod := &v1.Pod{Spec: v1.PodSpec{
			SchedulerName: v1alpha1.DefaultSchedulerName, Priority: new(int32(0)), PreemptionPolicy: new(v1.PreemptLowerPriority),
			RestartPolicy: v1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []v1.Container{{
				Name: "main", Image: "example.com/train:1", Resources: v1.ResourceRequirements{Limits: amounts(gpus, podCPUs, podGiB)},
			}},
		}}
		coredefaults.SetObjectDefaults_Pod(pod)
		o.specs[gpus] = pod.Spec
	}
	return o.specs[gpus]
}

// pendingPod returns a pod as the Job's controller and Stencil's admission make it.
func pendingPod(owner *batchv1.Job, serial int, now time.Time) *v1.Pod {
	template := &owner.Spec.Template
	pod := &v1.Pod{
		ObjectMeta: meta(owner.Namespace, owner.Name+"-"+strconv.Itoa(serial), now),
		Spec:       template.Spec, Status: v1.PodStatus{Phase: v1.PodPending},
	}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod.Labels, pod.Annotations = maps.Clone(template.Labels), template.Annotations
	pod.Labels[v1alpha1.TemplateUIDLabel] = string(owner.UID)
	return pod
}

// runningPod returns a copy that is bound with the Binding's annotations, and has started.
func runningPod(pod v1.Pod, node string, annotations map[string]string, now time.Time) *v1.Pod {
	if len(pod.Annotations) > 0 {
		annotations = labels.Merge(pod.Annotations, annotations)
	}
	pod.Annotations, pod.Spec.NodeName = annotations, node
	pod.Status = v1.PodStatus{
		Phase: v1.PodRunning, StartTime: new(metav1.NewTime(now)),
		Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)}},
	}
	return &pod
}

// succeededPod returns a copy of a running pod that has ended.
func succeededPod(pod v1.Pod, now time.Time) *v1.Pod {
	pod.Status.Phase = v1.PodSucceeded
	pod.Status.ContainerStatuses = []v1.ContainerStatus{{
		Name:  pod.Spec.Containers[0].Name,
		State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{StartedAt: *pod.Status.StartTime, FinishedAt: metav1.NewTime(now)}},
	}}
	return &pod
}
