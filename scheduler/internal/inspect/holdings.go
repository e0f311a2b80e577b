package inspect

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Holdings adds up the pods that hold room. A claim counts once, also if pods of several queues share it.
func (in Inspector) Holdings() verdict.Holdings {
	h := verdict.Holdings{Nodes: map[string]v1.ResourceList{}, Capacities: map[string]v1.ResourceList{}}
	counted := sets.New[types.NamespacedName]()
	for n := range in.State.Cluster.Nodes() {
		held, capacity := resources.Amounts{}, in.State.Capacity(n)
		for _, p := range n.Pods {
			held.Add(in.State.Holds(p.Request, n), 1)
			for claim := range upstream.DeviceClaimsOf(p.Object) {
				if !counted.Has(claim) {
					counted.Insert(claim)
					held.Add(in.State.OfClaim(claim), 1)
				}
			}
		}
		// One slice may count by its memory and the next by its cores, so their parts can add up to more than the cards.
		if n.Usage.Cards.Layout != nil && held[resources.Cards] > capacity[resources.Cards] {
			held[resources.Cards] = capacity[resources.Cards]
		}
		h.Nodes[n.Name], h.Capacities[n.Name] = held.QueueList(), capacity.QueueList()
		if overfull(n) {
			h.Overfull = append(h.Overfull, n.Name)
		}
	}
	slices.Sort(h.Overfull)
	return h
}

// overfull counts as the node does: its GPUs in slots, and no DRA devices.
func overfull(n *cluster.Node) bool {
	asked := resources.Amounts{}
	for _, p := range n.Pods {
		asked.Add(p.Request.Demand, 1)
	}
	for name, has := range n.Capacity() {
		if name.OfNodes() && 0 < has && has < asked[name] {
			return true
		}
	}
	return false
}

// CardsOfPod returns the least that the GPUs of a pod would count for on a node.
func (in Inspector) CardsOfPod(ctx context.Context, pod *v1.Pod, node string) resource.Quantity {
	c, leave := in.State.Visit(ctx, pod)
	defer leave()
	return cardsIn(in.State.Least(c.Request, in.State.Cluster.Node(node)))
}

// CardsOfRoom is CardsOfPod for amounts that stand for pods.
func (in Inspector) CardsOfRoom(room v1.ResourceList, node string) resource.Quantity {
	return cardsIn(in.State.LeastOfAmounts(resources.AmountsOf(room), in.State.Cluster.Node(node)))
}

func cardsIn(demand resources.Demand) resource.Quantity {
	return *resources.Scalar{Name: resources.Cards, Amount: demand.Of(resources.Cards)}.Quantity()
}
