package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
)

// GPUPacking is the name by which a profile disables the packing of GPUs, as if that were a score plugin.
const GPUPacking = "GPUPacking"

// Scheduler configures placement.
type Scheduler struct {
	// Profile is one entry of a KubeSchedulerConfiguration's profiles, as it
	// stands there. Its schedulerName is not used. Disabling the score plugin
	// GPUPacking turns the packing of GPUs off. Default: kube-scheduler's
	// default profile, with packing.
	Profile *kubeschedulerv1.KubeSchedulerProfile `json:"profile,omitempty"`

	// Aliases are further values of spec.schedulerName to answer to, such as
	// "volcano". No other scheduler may run under them.
	Aliases []string `json:"aliases,omitempty"`

	// GangTimeout is how long a gang that never started may stay half bound.
	// Then its bound members are evicted, to start over. Default: 2m.
	GangTimeout *metav1.Duration `json:"gangTimeout,omitempty"`

	// StarvationWait is how long a pod or gang waits before room may be reserved
	// for it as nodes drain. Default: 5m.
	StarvationWait *metav1.Duration `json:"starvationWait,omitempty"`

	// ReservationTimeout is how long room stays reserved with no progress: no
	// pod in the way has ended, or no awaited member has come. Default: 30m.
	ReservationTimeout *metav1.Duration `json:"reservationTimeout,omitempty"`

	// UsageHalfLife is how fast a queue's past use fades when the queues take
	// turns. With 0, only what they hold now counts. Default: 24h.
	UsageHalfLife *metav1.Duration `json:"usageHalfLife,omitempty"`

	// TopologyLevels are the node labels that describe the network, the widest
	// first. Default: those of GKE, EKS or NVIDIA that the nodes carry.
	TopologyLevels []string `json:"topologyLevels,omitempty"`

	// SharedGPUs places pods on the cards of HAMi's device plugin, which takes the
	// right to patch Nodes. With false, no pod gets such a card. Default: true.
	SharedGPUs *bool `json:"sharedGPUs,omitempty"`

	// GPULockTimeout is how long pods wait for a node's GPU lock while their line
	// does not move. Then they are placed elsewhere, and the lock is reported as
	// stalled. Default: 10s.
	GPULockTimeout *metav1.Duration `json:"gpuLockTimeout,omitempty"`

	// MaxBindsInFlight bounds the Binding requests that are open at once.
	// Default: 64.
	MaxBindsInFlight *int32 `json:"maxBindsInFlight,omitempty"`

	// MaxRankings bounds the classes of pods that keep a ranking of the nodes.
	// Each pod of a further class builds its own. Default: 512.
	MaxRankings *int32 `json:"maxRankings,omitempty"`

	// RankingIdleTime is how long a ranking is kept after its last use.
	// Default: 5m.
	RankingIdleTime *metav1.Duration `json:"rankingIdleTime,omitempty"`

	// PodEventsPerSecond is the rate up to which each pod gets its own event.
	// Past it, one event on the owner sums up the rest. Default: 20.
	PodEventsPerSecond *int32 `json:"podEventsPerSecond,omitempty"`

	// StatusWritesPerSecond bounds the writes of waiting pods' conditions.
	// Default: 50.
	StatusWritesPerSecond *int32 `json:"statusWritesPerSecond,omitempty"`

	// SelfCheckOneIn has one decision in this many derived again by a full pass
	// of kube-scheduler's plugins, in the background. Default: 0, which is off.
	SelfCheckOneIn int32 `json:"selfCheckOneIn,omitempty"`
}

// SetDefaults fills in the fields that the file left out.
func (s *Scheduler) SetDefaults() {
	setDefault(&s.GangTimeout, metav1.Duration{Duration: 2 * time.Minute})
	setDefault(&s.StarvationWait, metav1.Duration{Duration: 5 * time.Minute})
	setDefault(&s.ReservationTimeout, metav1.Duration{Duration: 30 * time.Minute})
	setDefault(&s.UsageHalfLife, metav1.Duration{Duration: 24 * time.Hour})
	setDefault(&s.SharedGPUs, true)
	setDefault(&s.GPULockTimeout, metav1.Duration{Duration: 10 * time.Second})
	setDefault(&s.MaxBindsInFlight, 64)
	setDefault(&s.MaxRankings, 512)
	setDefault(&s.RankingIdleTime, metav1.Duration{Duration: 5 * time.Minute})
	setDefault(&s.PodEventsPerSecond, 20)
	setDefault(&s.StatusWritesPerSecond, 50)
}

func setDefault[T any](field **T, value T) {
	if *field == nil {
		*field = ptr.To(value)
	}
}
