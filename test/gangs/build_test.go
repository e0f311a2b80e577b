package gangs

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	namespace = "team"
	// appLabel marks the pods that a test treats as one set.
	appLabel = "app"
)

type (
	groupSpec = v1alpha1.PodGroupSpec
	queueSpec = v1alpha1.QueueSpec
)

var (
	cpu       = fixture.CPU
	priority  = fixture.Priority
	annotated = fixture.Annotation
)

func gpus(n string) fixture.PodOption { return fixture.Requests(fixture.GPU, n) }

func memberOf(group string) fixture.PodOption { return fixture.Label(v1alpha1.PodGroupLabel, group) }

func inQueue(queue string) fixture.PodOption { return fixture.Label(v1alpha1.QueueLabel, queue) }

func scheduledBy(name string) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.SchedulerName = name }
}

func memory(size string) fixture.PodOption { return fixture.Requests(v1.ResourceMemory, size) }

// runsForEver is what a Deployment's pod does.
func runsForEver(pod *v1.Pod) { pod.Spec.RestartPolicy = v1.RestartPolicyAlways }

// besideOwn has a pod go where others of its app are, under a topology key.
func besideOwn(app, key string) fixture.PodOption {
	return func(pod *v1.Pod) {
		fixture.Affinity(pod).PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: key, LabelSelector: fixture.Selector(appLabel, app)},
		}}
	}
}

var unpreemptible = fixture.Label(v1alpha1.PreemptibleLabel, "false")

func neverPreempts(pod *v1.Pod) { pod.Spec.PreemptionPolicy = new(v1.PreemptNever) }

// controlled gives a pod a controller of a kind that the scheduler does not read.
func controlled(pod *v1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Training", Name: "t", UID: "t", Controller: new(true)}}
}

func controllerRef(apiVersion, kind string, owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}

func ownedBy(apiVersion, kind string, owner client.Object) fixture.PodOption {
	return func(pod *v1.Pod) { pod.OwnerReferences = controllerRef(apiVersion, kind, owner) }
}

func inNamespace(name string) fixture.PodOption { return func(pod *v1.Pod) { pod.Namespace = name } }

// ofClass does what admission does for a priority class.
func ofClass(name string, value int32) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.PriorityClassName, pod.Spec.Priority = name, &value }
}

// runsOn is a pod that was created with its node, and that the kubelet has accepted.
func runsOn(node string) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.NodeName, pod.Status.Phase = node, v1.PodRunning }
}

func gpuCount(n string) v1.ResourceList { return v1.ResourceList{fixture.GPU: resource.MustParse(n)} }

func cpus(n string) v1.ResourceList { return v1.ResourceList{v1.ResourceCPU: resource.MustParse(n)} }

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// nodes adds nodes of a size, named node-0 and on.
func (w *world) nodes(n int, cpus string, options ...fixture.NodeOption) {
	for i := 0; n > 0; i++ {
		node := fixture.Node(fmt.Sprint("node-", i), append(options, fixture.Has(v1.ResourceCPU, cpus))...)
		if w.objects[keyOf(node)] == nil {
			w.note("add %s: %v, %v", node.Name, w.capacityOf(node), node.Labels)
			w.apply(node)
			n--
		}
	}
}

func (w *world) labelNamespace(labels map[string]string) {
	w.apply(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}})
}

func (w *world) priorityClass(name string, value int32) {
	w.apply(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value})
}

func (w *world) queue(name string, spec queueSpec) *v1alpha1.Queue {
	w.note("queue %s: %s", name, asJSON(spec))
	queue := &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	w.apply(queue)
	return queue
}

// group creates a PodGroup, or changes its spec.
func (w *world) group(name string, spec groupSpec) *v1alpha1.PodGroup {
	w.note("group %s: %s", name, asJSON(spec))
	group := &v1alpha1.PodGroup{ObjectMeta: named(name), Spec: spec}
	if old := w.groupNamed(name); old != nil {
		group.Status = old.Status
	}
	w.apply(group)
	return group
}

func (w *world) groupNamed(name string) *v1alpha1.PodGroup {
	group, _ := w.objects[keyOf(&v1alpha1.PodGroup{ObjectMeta: named(name)})].(*v1alpha1.PodGroup)
	return group
}

// setPhase does the status controller's work.
func (w *world) setPhase(name string, phase v1alpha1.PodGroupPhase) {
	w.note("group %s is %s", name, phase)
	group := w.groupNamed(name).DeepCopy()
	group.Status.Phase = phase
	w.apply(group)
}

func (w *world) budget(app string, disruptions int32) {
	w.note("a budget allows %d disruptions of %s", disruptions, app)
	w.apply(&policyv1.PodDisruptionBudget{
		ObjectMeta: named(app),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: fixture.Selector(appLabel, app)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: disruptions},
	})
}

// submit creates pods. The scheduler does not decide before the next settle or want.
func (w *world) submit(app string, n int, options ...fixture.PodOption) (pods []*v1.Pod) {
	for range n {
		pods = append(pods, w.create(fixture.Pod(namespace, "", append(options, fixture.Label(appLabel, app))...)))
	}
	return pods
}

// members submits pods of the group that has their app's name.
func (w *world) members(group string, n int, options ...fixture.PodOption) []*v1.Pod {
	return w.submit(group, n, append(options, memberOf(group))...)
}

// gang submits a group and just its minimum of pods.
func (w *world) gang(name string, size int, options ...fixture.PodOption) []*v1.Pod {
	w.group(name, groupSpec{MinMember: int32(size)})
	return w.members(name, size, options...)
}
