package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shards configures how nodes move between NodeShards. Give every instance the
// same settings, since any of them may come to run the controller.
type Shards struct {
	// Enabled lets nodes change hands, which takes the right to patch Nodes. Set it
	// to false only in a cluster without NodeShards. Default: true.
	Enabled *bool `json:"enabled,omitempty"`

	// WarmLabel marks the nodes that preferWarm asks for, as "key=value" or just
	// "key". Default: node.volcano.sh/warmup=true.
	WarmLabel *string `json:"warmLabel,omitempty"`

	// Hysteresis is by how many percentage points a node must be past a threshold
	// to change its owner. Default: 3.
	Hysteresis *int32 `json:"hysteresis,omitempty"`

	// MinimumStay is how long a node stays with a shard before its load can move
	// it again. Default: 30s.
	MinimumStay *metav1.Duration `json:"minimumStay,omitempty"`

	// MovesPerMinute caps the moves that load and priority cause. Default: 60.
	MovesPerMinute *int32 `json:"movesPerMinute,omitempty"`

	// SettlingTime is how long a node has no owner after it leaves a scheduler
	// that is not Stencil. Default: 10s.
	SettlingTime *metav1.Duration `json:"settlingTime,omitempty"`

	// ExactQueueCaps has the instances take turns at placing pods in a Queue that
	// has a capability. Without it, the binds that they have in flight at one
	// moment can pass the cap together. Default: true.
	ExactQueueCaps *bool `json:"exactQueueCaps,omitempty"`

	// VolcanoSchedulers are the scheduler names whose nodes are mirrored to
	// Volcano's NodeShard of that name. Default: none.
	VolcanoSchedulers []string `json:"volcanoSchedulers,omitempty"`

	// VolcanoTimeout is how long a move waits for a node to leave Volcano's
	// nodesInUse, before Volcano is taken for dead. Default: 2m.
	VolcanoTimeout *metav1.Duration `json:"volcanoTimeout,omitempty"`
}

// SetDefaults fills in the fields that the file left out.
func (s *Shards) SetDefaults() {
	setDefault(&s.Enabled, true)
	setDefault(&s.WarmLabel, "node.volcano.sh/warmup=true")
	setDefault(&s.Hysteresis, 3)
	setDefault(&s.MinimumStay, metav1.Duration{Duration: 30 * time.Second})
	setDefault(&s.MovesPerMinute, 60)
	setDefault(&s.SettlingTime, metav1.Duration{Duration: 10 * time.Second})
	setDefault(&s.ExactQueueCaps, true)
	setDefault(&s.VolcanoTimeout, metav1.Duration{Duration: 2 * time.Minute})
}
