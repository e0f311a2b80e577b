package verdict

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Resolution is a pod's queue and gang, as the scheduler resolves them. It is empty for another scheduler's pod.
type Resolution struct {
	Queue string
	// Gang is zero for a lone pod.
	Gang gang.Key
	// Priority is that with which the pod evicts, and resists eviction.
	Priority int32
	// OfEarlierRun is set for a member that has succeeded, and does not count toward the minimum.
	OfEarlierRun bool
}

// Fit is how the nodes stand toward a pod. Of its queue only the pools and the affinity count.
type Fit struct {
	// Pod is the one that was judged.
	Pod *v1.Pod
	// Refusal is set, and Nodes empty, if the pod is refused before any node is looked at.
	Refusal string
	Nodes   []Node
	// For a gang, Fitted members held room meanwhile, of the Needed that must fit at once.
	Fitted, Needed int
}

// Node is how one node stands toward a pod.
type Node struct {
	Object *v1.Node
	// Reasons are those of the first check that refuses, as in the pod's status. With none, the pod fits.
	Reasons []string

	// The rest is known whichever check came first.
	Shortages []Shortage
	PortTaken bool
	// Rule is the refusal by spread or pod affinity, if any.
	Rule string
	// Barred is the refusal by the node object alone, as for a taint, and Cards are those by its shared GPUs.
	Barred string
	Cards  []string
	// Pool is the refusal by the pod's queue: for its affinity, or a pool in which it is full.
	Pool string
	// Outside is set if the node is another shard's, and OutOfDomain if it is outside the gang's topology domain.
	Outside, OutOfDomain bool
	// ReservedFor names the owner of a reservation on the node that the pod has to heed. Its room counts as taken.
	ReservedFor string
}

// Shortage is a resource of which a node has too little.
type Shortage struct {
	Resource                  v1.ResourceName
	Wanted, Free, Allocatable resource.Quantity
}

// Score is what kube-scheduler's plugins give a node.
type Score struct {
	Node string `json:"node"`
	// Waste counts the GPUs that the pod would leave free beside its own, or else would strand. Less comes before a higher total.
	Waste int64 `json:"waste,omitempty"`
	Total int64 `json:"total"`
	// Plugins has each one's part of the total.
	Plugins map[string]int64 `json:"plugins"`
}

// Holdings sum up the pods that hold room, as queues count: GPUs are cards, and DRA devices are among the resources.
type Holdings struct {
	// Nodes has the pods of all schedulers.
	Nodes map[string]v1.ResourceList
	// Capacities has what each node offers, the memory and cores of shared GPUs included.
	Capacities map[string]v1.ResourceList
	// Overfull are the nodes whose pods ask for more than they have, by name.
	Overfull []string
}

// GPU is a shared Card, a DRA Device, or with neither, all that a node's device plugin gives out whole.
type GPU struct {
	// Node is empty for a device that is not one node's.
	Node string
	// Cards is how many it stands for. It is 0 for a device that the node's plugin offers too.
	Cards   int64
	Holders []GPUHolder

	Card *hami.Card
	// Load is what the holders have of the Card.
	Load   hami.Load
	Device *Device
}

// Device is a GPU of a ResourceSlice.
type Device struct {
	*resourcev1.Device
	Driver, Pool, Class string
}

// GPUHolder has a GPU, or a part of one.
type GPUHolder struct {
	// Pod is nil for a Claim that no placed pod uses, and Claim for a GPU that is no Device.
	Pod   *v1.Pod
	Claim *resourcev1.ResourceClaim
	// Queue is empty for another scheduler's pod.
	Queue string
	// Cards is its part. The pods that share a claim have equal parts of it.
	Cards float64
}
