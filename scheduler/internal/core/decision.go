package core

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Path says how a decision was reached.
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

// ReasonGangTimeout marks a Decision that only evicts: its Victims are the bound
// members of a gang that starts over, and its Pod is one of them.
const ReasonGangTimeout = "GangTimeout"

// Decision is what is to be done about one pod.
type Decision struct {
	Pod *v1.Pod
	// Path is empty for news that no attempt to place the pod has brought.
	Path Path

	// Node is where to bind the pod. Its room there is held until the pod is seen
	// bound or gone, or BindFailed is called. If empty, the pod waits.
	Node string
	// Claims, if set, are reserved and need PreBind, or else Unreserve.
	Claims *upstream.Claims
	// Cards, if set, are the pod's slices of the node's shared GPUs. Its bind needs the node's lock.
	Cards hami.Assignment

	// Reason and Message are for the PodScheduled condition of a pod that waits.
	Reason, Message string
	// Passing marks a wait for a claim, which a controller is likely to end at once.
	Passing bool
	// Reworded marks a wait with the same Reason as before, and another cause.
	Reworded bool
	// Nominated is the node on which room is promised to a pod that waits.
	Nominated string
	// Victims are to be evicted, from that node or for the pod's gang. If that fails, call EvictionFailed.
	Victims []*v1.Pod
}
