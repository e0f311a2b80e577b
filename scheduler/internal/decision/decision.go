// Package decision is what the scheduler's core asks to be done. The core has no
// client: the live loop or a simulation carries decisions out, and reports back.
package decision

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/backfill"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Decision is a Bind, Provision, Wait, Evict, Restart or Recall.
type Decision interface{ decision() }

// Path says how the nodes were judged. It is empty if none was.
type Path string

const (
	// Reuse is from a ranking that was kept.
	Reuse Path = "reuse"
	// Scan is from a ranking that had to be built.
	Scan Path = "scan"
	// Ranked is by upstream's volume and device plugins, tried on the ranked nodes.
	Ranked Path = "ranked"
	// Full is by all of upstream's plugins on all nodes.
	Full Path = "full"
)

// Bind puts a pod on a node. Its room there is held until the pod is seen bound
// or gone, or the bind is reported to have failed.
type Bind struct {
	Pod  *v1.Pod
	Node string
	Path Path
	// Claims, if set, are reserved and need PreBind, or else Unreserve.
	Claims *upstream.Claims
	// Cards, if set, are the pod's slices of the node's shared GPUs. Its bind needs the node's lock.
	Cards hami.Assignment
	// ChargedQueue goes on the pod in the annotation of that name.
	ChargedQueue string
	// Queue is the pod's, and Pool the queue's name for a pool that has the node, if any.
	Queue, Pool string
	// Backfill is set if the room is reserved for other work.
	Backfill backfill.Terms
}

// Annotations returns those of the Binding, beside any for the Cards.
func (d Bind) Annotations() map[string]string {
	return labels.Merge(d.Backfill.Annotations(d.Pod), labels.Set{v1alpha1.ChargedQueueAnnotation: d.ChargedQueue})
}

// Provision runs the PreBind of a member's claims, and does not bind it. Its
// gang is bound once all that it waits for exists. The outcome must be reported.
type Provision struct {
	Pod    *v1.Pod
	Node   string
	Claims *upstream.Claims
}

// Wait says why a pod has no node.
type Wait struct {
	Pod  *v1.Pod
	Path Path
	// Reason and Message are for the pod's PodScheduled condition.
	Reason, Message string
	// Nominated is the node on which room is promised to the pod.
	Nominated string
	// Passing marks a wait for a claim, which a controller is likely to end at once.
	Passing bool
	// Reworded marks a wait with the same reason and nomination as the pod's last, and another cause.
	Reworded bool
}

// Evict is the Wait of a pod that, or whose gang, will fit once the victims are
// gone. A failure must be reported.
type Evict struct {
	Wait
	Evictions
}

// Evictions are the victims of one workload.
type Evictions struct {
	For     Workload
	Victims []Victim
	// MaxGrace bounds the grace period of a victim that is moved or holds a guarantee, which it could otherwise keep for years.
	MaxGrace time.Duration
}

// Pods returns those of the victims.
func (e Evictions) Pods() []*v1.Pod {
	pods := make([]*v1.Pod, len(e.Victims))
	for i, v := range e.Victims {
		pods[i] = v.Pod
	}
	return pods
}

// Workload is work as events and the log name it.
type Workload struct {
	// Name is as in "Job team/train". Queue is empty for another scheduler's work.
	Name, Queue string
}

func (w Workload) String() string {
	if w.Queue == "" {
		return w.Name
	}
	return w.Name + " of queue " + w.Queue
}

// Victim is a pod that has to go.
type Victim struct {
	// Again is set if an earlier decision has chosen it, and reports its eviction.
	Again bool
	Pod   *v1.Pod
	Of    Workload
	Rule  verdict.Rule
	// Pool is as in a Bind.
	Pool string
	// To is the node on which room is booked for the replacement of a pod that is moved.
	To string
}

// Restart evicts the bound members of a gang that could not be completed, so that it starts over.
// A failure must be reported.
type Restart struct {
	Of      Workload
	Members []*v1.Pod
	Message string
}

// ReasonGangTimeout is the reason of the events of a Restart.
const ReasonGangTimeout = "GangTimeout"

// Recall evicts a pod from reserved room. A failure must be reported.
type Recall struct {
	Victim
	// MaxGrace bounds its grace period.
	MaxGrace time.Duration
	Message  string
}

func (Recall) decision()    {}
func (Bind) decision()      {}
func (Provision) decision() {}
func (Wait) decision()      {}
func (Restart) decision()   {}
