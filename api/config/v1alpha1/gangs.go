package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gangs configures the APIs that gangs and queues are read from, and their status.
type Gangs struct {
	// Volcano reads Volcano's PodGroups and Queues, whenever the cluster serves
	// them. Default: true.
	Volcano *bool `json:"volcano,omitempty"`

	// Coscheduling reads the PodGroups of scheduling.x-k8s.io, whenever the
	// cluster serves them. Default: true.
	Coscheduling *bool `json:"coscheduling,omitempty"`

	// Native reads Kubernetes' own PodGroups, whenever the cluster serves them.
	// Default: true.
	Native *bool `json:"native,omitempty"`

	// WriteVolcanoStatus keeps the status of Volcano's PodGroups, which some
	// operators wait for. Set it only where Volcano's scheduler does not run.
	// Default: false.
	WriteVolcanoStatus bool `json:"writeVolcanoStatus,omitempty"`

	// QueueStatusInterval is the least time between two writes of a Queue's
	// status. Default: 10s.
	QueueStatusInterval *metav1.Duration `json:"queueStatusInterval,omitempty"`
}

// SetDefaults fills in the fields that the file left out.
func (g *Gangs) SetDefaults() {
	setDefault(&g.Volcano, true)
	setDefault(&g.Coscheduling, true)
	setDefault(&g.Native, true)
	setDefault(&g.QueueStatusInterval, metav1.Duration{Duration: 10 * time.Second})
}
