// Package workload knows what is to be scheduled, and nothing of nodes. It resolves
// each pod's gang, queue and priority, and makes units of the pods that wait.
//
// A Unit is what is placed at once: the members that a gang needs, or one pod.
package workload

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// State is where a pod is on its way.
type State uint8

const (
	// Inactive is terminating, or another scheduler's and not bound.
	Inactive State = iota
	// Victim is chosen to be evicted, which may yet be refused.
	Victim
	// Gated has a scheduling gate.
	Gated
	// Waiting is this scheduler's to place.
	Waiting
	// Binding holds room, and is not yet seen bound.
	Binding
	// Bound has a node, whose kubelet may yet refuse it.
	Bound
	// Running has passed the kubelet.
	Running
	// Succeeded has ended by itself. An evicted pod that exits with 0 is Inactive.
	Succeeded
	// Failed has ended.
	Failed
	states
)

// Unbound reports whether a pod is this scheduler's to place, and not yet seen bound.
func (s State) Unbound() bool { return s == Waiting || s == Binding }

// Holds reports whether a pod holds room and will keep it.
func (s State) Holds() bool { return s >= Binding && s <= Running }

// Present reports whether a pod runs, or is to run.
func (s State) Present() bool { return s >= Gated && s <= Running }

// Scheduler says whose a pod is.
type Scheduler uint8

// The schedulers.
const (
	OtherScheduler Scheduler = iota
	OtherInstance
	ThisInstance
)

// Pod is a pod as work. Only a Registry changes its state, gang and queue.
type Pod struct {
	Object    *v1.Pod
	Gang      *Gang
	Scheduler Scheduler
	State     State
	// Provisioning is set while its claims are being made, and its gang waits for that.
	Provisioning bool
	// confirmed marks a member above its gang's minimum that may go ahead alone.
	confirmed bool
	// pinned is set while the pod takes room. It then keeps the queue that it asked for.
	pinned   bool
	priority int32
	// Unpreemptible is set if the pod, its workload or its group asks that it not be reclaimed.
	Unpreemptible bool
	// Preemptible is set if one of them lets it use reserved room, and be evicted from there.
	Preemptible bool
	// Critical is set if the pod's priority is a system one that counts in all queues.
	Critical bool
	// ClassForbidden is set if the pod's queue does not allow its priority class.
	ClassForbidden bool
	// namedQueue is the one that the pod would have by itself, or by its group.
	namedQueue string
	// askedQueue is that before the namespace has a say. In it, "default" stands for the namespace's queue.
	askedQueue string

	ID      ID
	changed bool
	// Class is set while the pod is Waiting.
	Class *class.Class
	// Demand is set while the pod takes room on a node. It has all that the pod counts for there: cards, DRA devices and pools too.
	Demand resources.Demand

	// Seat is its place in its Gang.
	Seat gang.Seat

	// topOwner is the highest controller that is known, or empty.
	topOwner types.UID
	missing  *missingOwner
	age      Age
	// runtime is how long the pod or its workload says that it will run, or 0.
	runtime time.Duration
	series  gang.Series
	// ran is set for a pod that has succeeded, until its series is known.
	ran *run
}

// Age is a pod's place in the order of creation. Arrival breaks the many ties of a timestamp in whole seconds.
type Age struct {
	created int64
	arrival uint64
}

// Older reports whether a comes first.
func (a Age) Older(b Age) bool {
	return a.created < b.created || a.created == b.created && a.arrival < b.arrival
}

// Compare puts the older first.
func (a Age) Compare(b Age) int {
	return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.arrival, b.arrival))
}

// Age never changes.
func (p *Pod) Age() Age { return p.age }

// Queue returns the pod's queue, which until it is placed is its gang's. It is empty for
// another scheduler's pod, and for a placed one whose namespace may use no queue.
func (p *Pod) Queue() string {
	if p.Gang != nil && !p.pinned {
		return p.Gang.Queue
	}
	return p.namedQueue
}

// ChargedQueue returns the value of the annotation that keeps a placed pod in its queue.
func (p *Pod) ChargedQueue() string {
	if p.askedQueue == v1alpha1.DefaultQueue {
		return v1alpha1.NamespacesQueue
	}
	return p.askedQueue
}

// Priority returns that with which the pod evicts, and resists eviction.
func (p *Pod) Priority() int32 {
	if p.Gang != nil {
		return p.Gang.class.applyTo(p.priority)
	}
	return p.priority
}

// Turn returns the priority that orders the pod among those that wait in its queue.
func (p *Pod) Turn() int32 {
	if p.Gang != nil {
		return p.Gang.Turn
	}
	return p.priority
}

// OwnPriority returns the priority in the pod's spec, which is all that other schedulers go by.
func (p *Pod) OwnPriority() int32 { return p.priority }

// Ready reports whether a pod waits, and its owner is known or known not to exist.
func (p *Pod) Ready() bool { return p.State == Waiting && (p.missing == nil || p.missing.absent) }

// GoesAlone reports whether a waiting pod is a unit of one.
func (p *Pod) GoesAlone() bool { return p.Gang == nil || p.confirmed }

// CompareAge orders pods from the oldest.
func CompareAge(p, q *Pod) int {
	return p.age.Compare(q.age)
}
