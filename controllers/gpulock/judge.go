package gpulock

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

const (
	// grace is how long a bind, or the device plugin's own release, gets before the controller steps in.
	grace = 5 * time.Second
	// outsideGrace is for another scheduler's bind, which may not heed the pod's
	// version. HAMi's is given up after 30 seconds.
	outsideGrace = 35 * time.Second
)

// cause is why a lock is not needed. It is empty if the lock must stay.
type cause string

const (
	gone       cause = "gone"
	finished   cause = "finished"
	replaced   cause = "replaced"
	elsewhere  cause = "elsewhere"
	neverBound cause = "never-bound"
	served     cause = "served"
)

var explanations = map[cause]string{
	gone:       "no longer exists",
	finished:   "has failed or finished",
	replaced:   "was replaced by another of that name",
	elsewhere:  "is bound to another node",
	neverBound: "was never bound",
	served:     "is past its allocation",
}

// holding is a lock that is on a node.
type holding struct {
	hami.Lock

	node string
	// owner is empty for a lock that Stencil did not write.
	owner types.UID
	age   time.Duration
}

// judge says why the lock can go. pod has the name in the lock, and is nil if
// none has. A pod that is bound and waits for its cards keeps the lock at any
// age: the device plugin would give it the cards of the next holder.
func (h holding) judge(pod *v1.Pod, schedulerNames []string) cause {
	switch {
	case h.Name == "":
		return ""
	case pod == nil:
		return gone
	case h.isForAnother(pod):
		return replaced
	case podutil.IsPodTerminal(pod):
		return finished
	case pod.Spec.NodeName == "":
		if h.age >= h.timeToBind(pod, schedulerNames) {
			return neverBound
		}
	case pod.Spec.NodeName != h.node:
		return elsewhere
	case hami.Served(pod) && h.age >= grace:
		return served
	}
	return ""
}

// isForAnother falls back on times where there is no UID. Clocks differ, so a
// pod that was given cards on this node is taken to be the holder regardless.
func (h holding) isForAnother(pod *v1.Pod) bool {
	if h.owner != "" {
		return h.owner != pod.UID
	}
	return pod.CreationTimestamp.After(h.Time) && pod.Annotations[hami.NodeAnnotation] != h.node && !h.mayBeOnItsWay(pod)
}

// mayBeOnItsWay covers a scheduler whose clock is a little behind, and whose Binding carries the cards.
func (h holding) mayBeOnItsWay(pod *v1.Pod) bool {
	return pod.Spec.NodeName == "" && h.age < grace && pod.CreationTimestamp.Sub(h.Time) < grace
}

func (h holding) timeToBind(pod *v1.Pod, schedulerNames []string) time.Duration {
	switch {
	case pod.DeletionTimestamp != nil:
		return 0
	case h.owner != "":
		return grace
	case slices.Contains(schedulerNames, pod.Spec.SchedulerName):
		return 0 // Stencil binds its pods only under locks of its own.
	}
	return outsideGrace
}
