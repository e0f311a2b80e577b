package verdict

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
)

// Cluster stands for the nodes, in place of a queue's name. Its Capability is their capacity.
const Cluster = ""

// Queue is how a queue stands, with those below it. Nothing in it may be changed once it is in a Store.
type Queue struct {
	Amounts
	// Pools are the queue's own, by name.
	Pools []Pool
	// Headroom is what the queue's own cap still allows. An absent resource is not capped.
	Headroom v1.ResourceList
	Usage    *v1alpha1.QueueUsage

	// Guaranteed is set if it has any guarantee. GuaranteeProblem says why that cannot be met.
	Guaranteed       bool
	GuaranteeProblem *queuetree.Fault
	// Held says why work in the queue cannot start.
	Held *queuetree.Fault
	// Excess says what the queue holds beyond a cap, or is empty.
	Excess string
	// OpenGuarantee warns that any namespace may use the guarantee, or is empty.
	OpenGuarantee string
	Unoffered     []Unoffered
}

// Amounts are a queue's on some nodes. Their GPUs are cards.
type Amounts struct {
	// Guarantee is what the queue can count on: its children's sum where it names none, and less where its parent has too little.
	Allocated, Guarantee, Capability v1.ResourceList
	// Borrowed is what is allocated beyond the guarantees, of the resources that any queue is guaranteed on the same nodes.
	Borrowed v1.ResourceList
}

// Pool is how a queue stands in one of its pools, in the resources that any queue names there.
type Pool struct {
	Name string
	Amounts
}

// Unoffered is an amount in a queue's spec whose name no node or DeviceClass offers, or else a Pool that has no node.
type Unoffered struct {
	Resource v1.ResourceName
	Pool     string
	Message  string
}
