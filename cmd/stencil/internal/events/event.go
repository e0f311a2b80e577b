// Package events is "stencil events": a live account of what the scheduler does.
//
// It is worked out from a watch of the pods, because the scheduler limits the
// rate of Event objects. A source (pods.go) sends Events down a channel, a
// filter picks from them, and a printer writes them, folded or one by one.
// Another kind of event needs a Type and a source that sends to that channel.
package events

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Type says what happened.
type Type string

// The types of event.
const (
	Placed    Type = "placed"
	Waiting   Type = "waiting"
	Preempted Type = "preempted"
)

var allTypes = []string{string(Placed), string(Waiting), string(Preempted)}

// Event is one line of "-o json".
type Event struct {
	Time      time.Time `json:"time"`
	Type      Type      `json:"type"`
	Namespace string    `json:"namespace,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	Workload  Workload  `json:"workload,omitzero"`
	Queue     string    `json:"queue,omitempty"`
	Node      string    `json:"node,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message,omitempty"`

	// progress is the workload's, just after the event.
	progress progress
}

// Workload is what a user thinks of as a pod's owner. A lone pod has none.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`

	namespace string
}

// progress counts a workload's pods, leaving out those that are being deleted.
type progress struct{ placed, pods int }

func workloadOf(pod *v1.Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Workload{}
	}
	// A Deployment names its ReplicaSets after itself and the template's hash.
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" && hash != "" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+hash); ok {
			return Workload{Kind: "Deployment", Name: name, namespace: pod.Namespace}
		}
	}
	return Workload{Kind: owner.Kind, Name: owner.Name, namespace: pod.Namespace}
}
