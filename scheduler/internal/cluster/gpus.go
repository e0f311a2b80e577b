package cluster

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// SharesGPUs reports whether any node has shared GPUs.
func (c *Cluster) SharesGPUs() bool { return len(c.largestCards) > 0 }

// WithCards returns the nodes that have shared GPUs.
func (c *Cluster) WithCards() nodeset.Set { return c.withCards }

// LargestCard returns the most memory that any card has.
func (c *Cluster) LargestCard() (memory int64) {
	for size := range c.largestCards {
		memory = max(memory, size)
	}
	return memory
}

// readCards takes a node's cards from its object, and charges its pods to them.
func (c *Cluster) readCards(n *Node) {
	gpuState := &n.Usage.Cards
	if gpuState.Layout != nil {
		count(c.largestCards, gpuState.Layout.Largest, -1)
	}
	gpuState.Reset(nil)
	if n.Exists() {
		gpuState.Reset(cards.LayoutOf(n.Object))
	}
	c.withCards.Put(n.ID, gpuState.Layout != nil)
	if gpuState.Layout != nil {
		count(c.largestCards, gpuState.Layout.Largest, 1)
	}
	for _, p := range n.Pods {
		if p.Object.Spec.NodeName != "" {
			p.Request = p.Request.asked().annotated(p.Object, n, p.Request)
		}
		gpuState.Add(p.Request.Cards, 1)
	}
	for _, p := range n.Nominees {
		p.Request = nomineeRequest(p.Request.asked(), p.Object, n, p.Request)
	}
}

// SuspectLock takes a node's GPUs out of use until its lock changes, if it is locked.
func (c *Cluster) SuspectLock(n *Node) {
	n.suspectLock = n.Object.Annotations[hami.LockAnnotation]
	c.reviewLock(n)
}

func (c *Cluster) reviewLock(n *Node) {
	gpuState := &n.Usage.Cards
	if gpuState.Layout == nil {
		return
	}
	value, locked := n.Object.Annotations[hami.LockAnnotation]
	if value != n.suspectLock {
		n.suspectLock = ""
	}
	state := cards.LockWorks
	if n.suspectLock != "" {
		state = cards.LockStuck
	}
	if locked {
		if _, err := hami.ParseLock(value); err != nil {
			state = cards.LockMalformed
		}
	}
	if c.GPULockOff {
		state = cards.LockOff
	}
	if state != gpuState.Lock {
		gpuState.Lock = state
		c.record(Change{Kind: AccessChanged, Node: n.ID, Frees: state == cards.LockWorks})
	}
}

// Capacity is what a node adds to the cluster that the queues share.
func (n *Node) Capacity() v1.ResourceList {
	if n == nil || !n.Exists() || n.Outside {
		return nil
	}
	capacity, layout := n.Object.Status.Allocatable, n.Usage.Cards.Layout
	if layout != nil && capacity != nil {
		capacity = maps.Clone(capacity)
		capacity[hami.ResourceMemory] = *resource.NewQuantity(layout.Total.Memory, resource.DecimalSI)
		capacity[hami.ResourceCores] = *resource.NewQuantity(layout.Total.Cores, resource.DecimalSI)
	}
	return capacity
}

// Holding returns the request of a pod that has been given cards.
func (r *Request) Holding(h cards.Holding) *Request {
	asked := r.asked()
	if h.Equal(cards.Holding{}) {
		return asked
	}
	held := *asked
	held.Cards, held.withoutCards = h, asked
	held.Demand = asked.demand(h.Total())
	return &held
}

func (r *Request) asked() *Request {
	if r.withoutCards != nil {
		return r.withoutCards
	}
	return r
}

// annotated returns the request with the cards that a pod's annotation names. If the
// result equals earlier, it returns that, so that callers can compare pointers.
func (r *Request) annotated(pod *v1.Pod, n *Node, earlier *Request) *Request {
	if r.GPUs == nil {
		return r
	}
	return r.holdingLike(cards.HoldingOf(pod, r.GPUs, n.Usage.Cards.Layout), earlier)
}

func (r *Request) holdingLike(h cards.Holding, earlier *Request) *Request {
	if earlier != nil && earlier.asked() == r && earlier.Cards.Equal(h) {
		return earlier
	}
	return r.Holding(h)
}

// LeastOfCards returns the least that a pod takes of shared GPUs, whichever cards it gets.
func (r *Request) LeastOfCards() hami.Load {
	if r.GPUs == nil || !r.GPUs.NeedsCards() {
		return hami.Load{}
	}
	return r.GPUs.On(0)
}

// MostDemand is Demand for a pod that gets the largest cards of the cluster.
func (c *Cluster) MostDemand(r *Request) resources.Demand {
	if r.GPUs == nil || !c.SharesGPUs() {
		return r.Demand
	}
	return r.demand(r.GPUs.On(c.LargestCard()))
}
