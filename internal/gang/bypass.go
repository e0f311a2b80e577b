package gang

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
)

// Bypass is what does not hold a pod of an enabled namespace that was never
// routed, as happens while the webhook is down.
type Bypass struct {
	// Gang is set if the pod is meant to be in one.
	Gang bool
	// CappedQueue names its queue, if that or one above it has a cap.
	CappedQueue string
}

// WhyUnrouted lists the causes, which the pod does not tell apart.
const WhyUnrouted = "came while the webhook was down, before its namespace was enabled, or with a nodeName"

// String ends the sentence "The pod is outside".
func (b Bypass) String() string {
	switch {
	case b.CappedQueue == "":
		return "its gang"
	case b.Gang:
		return "its gang and the cap of queue " + b.CappedQueue
	}
	return "the cap of queue " + b.CappedQueue
}

// Bypasses finds those pods.
type Bypasses struct {
	Queues queuetree.Queues
	owners map[types.UID]wishes
}

// wishes are what a workload asks for its pods.
type wishes struct {
	gang  bool
	queue string
	// deployment is the one that a ReplicaSet belongs to.
	deployment types.UID
}

// AddOwner takes a workload, before its pods. Nothing is kept of one that asks for nothing.
func (b *Bypasses) AddOwner(owner metav1.Object) {
	w, annotated := WorkloadOf(owner)
	asks := wishes{gang: annotated, queue: QueueOn(owner)}
	if w.UID != owner.GetUID() {
		asks.deployment = w.UID
	}
	if asks != (wishes{}) {
		if b.owners == nil {
			b.owners = map[types.UID]wishes{}
		}
		b.owners[owner.GetUID()] = asks
	}
}

// Unrouted reports whether a pod runs or waits under the default scheduler, though it is of a sort that is routed.
func Unrouted(pod *v1.Pod) bool {
	if pod.Spec.SchedulerName != v1.DefaultSchedulerName || podutil.IsPodTerminal(pod) {
		return false
	}
	_, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return !mirror && (owner == nil || owner.Kind != "DaemonSet")
}

// Of returns what a pod bypasses, if anything.
func (b *Bypasses) Of(pod *v1.Pod, namespace *v1.Namespace) (bypass Bypass, found bool) {
	if !Unrouted(pod) || !v1alpha1.Routes(namespace) {
		return Bypass{}, false
	}
	var owner wishes
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		owner = b.owners[ref.UID]
	}
	_, named := Named(pod)
	bypass.Gang = named || owner.gang
	name := QueueName(AskedQueue(QueueOn(pod), cmp.Or(b.owners[owner.deployment].queue, owner.queue), namespace.Labels), nil, namespace.Labels)
	if b.Queues.Lineage(name).Capped() {
		bypass.CappedQueue = name
	}
	return bypass, bypass != Bypass{}
}
