// Package events is "stencil events": a live account of what the scheduler does.
//
// It is worked out from a watch of the pods, because the scheduler limits the
// rate of Event objects. The sources (pods.go, objects.go) send Events down a
// channel, a filter picks from them, and a printer writes them, folded or one by one.
package events

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// Type says what happened.
type Type string

// The types of event.
const (
	Placed    Type = "placed"
	Waiting   Type = "waiting"
	Preempted Type = "preempted"

	GangStarted Type = "gang-started"
	LockStalled Type = "lock-stalled"
	ShardMoved  Type = "shard-moved"
)

var allTypes = []string{string(Placed), string(Waiting), string(Preempted), string(GangStarted), string(LockStalled), string(ShardMoved)}

// Event is one line of "-o json".
type Event struct {
	Time      time.Time `json:"time"`
	Type      Type      `json:"type"`
	Namespace string    `json:"namespace,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	Group     string    `json:"group,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	Workload  Workload  `json:"workload,omitzero"`
	Queue     string    `json:"queue,omitempty"`
	Node      string    `json:"node,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message,omitempty"`

	// progress is the workload's, just after the event.
	progress progress
	// gang is the one that the pod names, whose queue comes before its own.
	gang gang.Key
}

// Workload is what a user thinks of as a pod's owner. A lone pod has none.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`

	namespace string
}

// progress counts a workload's pods, leaving out those that have failed or are being deleted.
type progress struct{ placed, pods int }

func workloadOf(pod *v1.Pod) Workload {
	if ref := podowner.Of(pod); ref.Kind != "Pod" || ref.Name != pod.Name {
		return Workload{Kind: ref.Kind, Name: ref.Name, namespace: ref.Namespace}
	}
	return Workload{}
}
