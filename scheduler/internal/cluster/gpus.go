package cluster

import (
	"maps"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
)

// The names under which a Demand counts the memory and the cores of all of a pod's cards.
var (
	GPUMemory = unique.Make(hami.ResourceMemory)
	GPUCores  = unique.Make(hami.ResourceCores)
)

// sharedGPUs sums up the nodes that share GPUs.
type sharedGPUs struct {
	// largest counts those nodes by the memory of their largest card.
	largest map[int64]int
	held    map[string]hami.Load // by namespace
}

// SharesGPUs reports whether any node does.
func (c *Cluster) SharesGPUs() bool { return len(c.gpus.largest) > 0 }

// LargestCard returns the most memory that any card has.
func (c *Cluster) LargestCard() (memory int64) {
	for size := range c.gpus.largest {
		memory = max(memory, size)
	}
	return memory
}

// CardsHeldBy returns what a namespace's pods hold of all cards.
func (c *Cluster) CardsHeldBy(namespace string) hami.Load { return c.gpus.held[namespace] }

func (g *sharedGPUs) charge(p *Pod, sign int64) {
	namespace := p.Object.Namespace
	if held := g.held[namespace].Plus(p.Request.Cards.Total(), sign); held != (hami.Load{}) {
		g.held[namespace] = held
	} else {
		delete(g.held, namespace)
	}
}

// deal reads a node's cards from its object, and charges its pods to them.
func (c *Cluster) deal(n *Node) {
	deck := &n.Usage.Cards
	if deck.Layout != nil {
		count(c.gpus.largest, deck.Layout.Largest, -1)
	}
	if deck.Reset(nil); n.Exists() {
		deck.Reset(cards.LayoutOf(n.Object))
	}
	if deck.Layout != nil {
		count(c.gpus.largest, deck.Layout.Largest, 1)
		for _, p := range n.Pods {
			deck.Add(p.Request.Cards, 1)
		}
	}
}

// SuspectLock takes a node's GPUs out of use until its lock changes, if it is locked.
func (c *Cluster) SuspectLock(n *Node) {
	n.suspectLock = n.Object.Annotations[hami.LockAnnotation]
	c.reviewLock(n)
}

func (c *Cluster) reviewLock(n *Node) {
	deck := &n.Usage.Cards
	if deck.Layout == nil {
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
	if state != deck.Lock {
		deck.Lock = state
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

// annotated returns a request with the cards that a pod's annotation names. That
// is the earlier request, if there is one and it says the same.
func (r *Request) annotated(pod *v1.Pod, earlier *Request) *Request {
	if r.GPUs == nil {
		return r
	}
	return r.holdingLike(cards.HoldingOf(pod, r.GPUs), earlier)
}

func (r *Request) holdingLike(h cards.Holding, earlier *Request) *Request {
	if earlier != nil && earlier.asked() == r && earlier.Cards.Equal(h) {
		return earlier
	}
	return r.Holding(h)
}

// LoadOnCards returns what a pod with GPUs would take of cards that all have that much memory.
func (r *Request) LoadOnCards(memory int64) hami.Load {
	return r.GPUs.Peak(func(i int) hami.Load {
		c := &r.GPUs.Containers[i]
		return hami.Load{}.Plus(c.On(memory), c.Cards)
	})
}

// LeastOfCards returns what a pod takes of shared GPUs at least, wherever it goes.
func (r *Request) LeastOfCards() hami.Load {
	if r.GPUs == nil || !r.GPUs.NeedsCards() {
		return hami.Load{}
	}
	return r.LoadOnCards(0)
}

// MostDemand is Demand for a pod that gets the largest cards of the cluster.
func (c *Cluster) MostDemand(r *Request) Demand {
	if r.GPUs == nil || !c.SharesGPUs() {
		return r.Demand
	}
	return r.demand(r.LoadOnCards(c.LargestCard()))
}
