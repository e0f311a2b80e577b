package why

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// answer is one item of "-o json".
type answer struct {
	podowner.Ref
	// These count the pods that have neither ended nor been deleted.
	Pods    int `json:"pods"`
	Placed  int `json:"placed"`
	Waiting int `json:"waiting"`

	Note string `json:"note,omitempty"`
	// Bypassed names the pods that went to the default scheduler, by what they are therefore outside of.
	Bypassed map[string][]string `json:"bypassed,omitempty"`
	// Backfill is set if some of the pods run in room that is reserved for other work.
	Backfill *backfilled `json:"backfill,omitempty"`
	// Explanations has one for each set of pods that share a fate, up to maxFates.
	Explanations []explanation `json:"explanations"`
}

// state is how a pod stands.
type state string

const (
	placed state = "placed"
	// fits is a pod that the scheduler would place now.
	fits  state = "fits"
	waits state = "waits"
	ended state = "ended"
)

type explanation struct {
	Pod string `json:"pod"`
	// Alike counts the pods that it stands for, itself included.
	Alike int    `json:"alike"`
	State state  `json:"state"`
	Node  string `json:"node,omitempty"`

	Causes []cause      `json:"causes,omitempty"`
	Nodes  *nodesReport `json:"nodes,omitempty"`
	// Scores are those of the pod's node and of the best others.
	Scores []verdict.Score `json:"scores,omitempty"`
	// Fragmentation is set if enough GPUs are free, but scattered.
	Fragmentation *fragmentation `json:"fragmentation,omitempty"`
	// ReservedFor are the owners of the room that it would fit in, the last to start first.
	ReservedFor []holder `json:"reservedFor,omitempty"`
	// Start is set for a pod that waits for others to end.
	Start *model.Start `json:"start,omitempty"`

	// These are set for a pod that has had its turn in a trial.
	pod   *v1.Pod
	trial *trial
}

// cause is one thing that keeps a pod from a node.
type cause struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Advice  string `json:"advice,omitempty"`
}

// The reasons beyond those of a pod's PodScheduled condition.
const (
	reasonNotRouted  = "NotRouted"
	reasonNotRunning = "SchedulerNotRunning"
	reasonPosition   = "QueuePosition"
	reasonQuota      = "ResourceQuota"
	reasonShard      = "OutsideShard"
	reasonPreempting = "Preempting"
	reasonFragmented = "Fragmented"
	reasonNoBackfill = "NoBackfill"
	reasonNoEviction = "NoEviction"
	// reasonStatus is the pod's own condition, where nothing newer can be worked out.
	reasonStatus = "Status"
)

type nodesReport struct {
	Total   int `json:"total"`
	Fitting int `json:"fitting"`
	// Refusals count nodes by what is in the way. A node may count in several.
	Refusals []refusal `json:"refusals,omitempty"`
	Nearest  []nearby  `json:"nearest,omitempty"`
	Change   string    `json:"smallestChange,omitempty"`
}

type refusal struct {
	Nodes  int    `json:"nodes"`
	Reason string `json:"reason"`
}

type nearby struct {
	Node      string   `json:"node"`
	Obstacles []string `json:"obstacles"`
}
