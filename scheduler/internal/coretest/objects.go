package coretest

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// Namespace is that of every pod, group and claim, unless an option says otherwise.
const Namespace = "team"

// List parses amounts such as "cpu=2 memory=1Gi".
func List(amounts string) v1.ResourceList {
	list := v1.ResourceList{}
	for field := range strings.FieldsSeq(amounts) {
		name, amount, _ := strings.Cut(field, "=")
		list[v1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// meta makes the name the UID too, so names must differ across namespaces.
func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), ResourceVersion: "1"}
}

// Node returns a node with room for 110 pods. Its labels are given as "key=value".
func Node(name, allocatable string, labels ...string) *v1.Node {
	node := &v1.Node{ObjectMeta: meta("", name), Status: v1.NodeStatus{Allocatable: List("pods=110 " + allocatable)}}
	for _, label := range append(labels, v1.LabelHostname+"="+name) {
		key, value, _ := strings.Cut(label, "=")
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	return node
}

// Nodes returns the nodes n0, n1 and so on.
func Nodes(count int, allocatable string) (nodes []any) {
	for i := range count {
		nodes = append(nodes, Node(fmt.Sprint("n", i), allocatable))
	}
	return nodes
}

// Option changes one thing about a pod.
type Option func(*v1.Pod)

// Pod returns a pending pod of one container that names Stencil.
func Pod(name, requests string, options ...Option) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: meta(Namespace, name), Spec: v1.PodSpec{
		SchedulerName: v1alpha1.DefaultSchedulerName,
		RestartPolicy: v1.RestartPolicyNever,
		Containers:    []v1.Container{{Name: "main", Resources: v1.ResourceRequirements{Requests: List(requests)}}},
	}}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// On binds the pod to a node.
func On(node string) Option { return func(p *v1.Pod) { p.Spec.NodeName = node } }

// In puts the pod in a namespace.
func In(namespace string) Option { return func(p *v1.Pod) { p.Namespace = namespace } }

// RunsForEver makes a pod one that cannot be expected to end.
func RunsForEver(p *v1.Pod) { p.Spec.RestartPolicy = v1.RestartPolicyAlways }

// Priority sets the number that admission would take from a PriorityClass.
func Priority(priority int32) Option { return func(p *v1.Pod) { p.Spec.Priority = &priority } }

// Label labels the pod.
func Label(key, value string) Option {
	return func(p *v1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, value) }
}

// InQueue names the pod's queue.
func InQueue(queue string) Option { return Label(v1alpha1.QueueLabel, queue) }

// Member names the pod's group.
func Member(group string) Option { return Label(v1alpha1.PodGroupLabel, group) }

// Phase sets the pod's phase.
func Phase(phase v1.PodPhase) Option { return func(p *v1.Pod) { p.Status.Phase = phase } }

// OwnedBy makes a Job the pod's controller.
func OwnedBy(job string) Option {
	return func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job, UID: types.UID(job), Controller: new(true)}}
	}
}

// Avoids keeps the pod out of the domains of a topology key that hold a pod with that "app" label.
func Avoids(app, key string) Option {
	return func(p *v1.Pod) {
		term := v1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{term}}}
	}
}

// Foreign gives the pod to another scheduler.
func Foreign(p *v1.Pod) { p.Spec.SchedulerName = v1.DefaultSchedulerName }

// Group returns a PodGroup whose start Stencil records.
func Group(name string, minimum int, options ...func(*gang.Group)) *gang.Group {
	group := &gang.Group{Key: Key(name), UID: types.UID(name), MinMember: minimum, RecordsStart: true}
	for _, option := range options {
		option(group)
	}
	return group
}

// MinResources is an option of a Group.
func MinResources(amounts string) func(*gang.Group) {
	return func(g *gang.Group) { g.MinResources = List(amounts) }
}

// Key returns that of a Group.
func Key(group string) gang.Key {
	return gang.Key{API: gang.Stencil, Namespace: Namespace, Name: group}
}

// Members returns the members group-0, group-1 and so on.
func Members(group string, count int, requests string, options ...Option) (pods []any) {
	for i := range count {
		pods = append(pods, Pod(fmt.Sprint(group, "-", i), requests, append(options, Member(group))...))
	}
	return pods
}

// Gang returns a Group, and as many Members as it needs.
func Gang(name string, size int, requests string, options ...Option) []any {
	return append(Members(name, size, requests, options...), Group(name, size))
}

// Queue returns a Queue. Either list of amounts may be empty.
func Queue(name, guarantee, capability string) *v1alpha1.Queue {
	return &v1alpha1.Queue{ObjectMeta: meta("", name), Spec: v1alpha1.QueueSpec{Guarantee: List(guarantee), Capability: List(capability)}}
}

// Devices returns the slice in which a node publishes that many devices, and their class.
func Devices(node string, count int) []any {
	slice := &resourcev1.ResourceSlice{ObjectMeta: meta("", node), Spec: resourcev1.ResourceSliceSpec{
		Driver: "example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("device-", i)})
	}
	return []any{&resourcev1.DeviceClass{ObjectMeta: meta("", "device")}, slice}
}

// Claim returns an unallocated claim for one of the Devices.
func Claim(name string) *resourcev1.ResourceClaim {
	one := &resourcev1.ExactDeviceRequest{DeviceClassName: "device", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1}
	return &resourcev1.ResourceClaim{
		ObjectMeta: meta(Namespace, name),
		Spec:       resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "device", Exactly: one}}}},
	}
}

// Uses has the pod use a Claim.
func Uses(claim string) Option {
	return func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimName: &claim}}
	}
}

// WithDevice returns a pod, and a Claim of the same name that it uses.
func WithDevice(name, requests string, options ...Option) []any {
	return []any{Claim(name), Pod(name, requests, append(options, Uses(name))...)}
}
