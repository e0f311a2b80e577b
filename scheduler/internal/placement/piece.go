package placement

import (
	"cmp"
	"maps"
	"math"
	"sort"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

var (
	unusable     = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) could not run any of the gang's pods")
	unaffordable = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were in a pool in which the gang's queue is full")
	noRoomLeft   = fwk.NewStatus(fwk.Unschedulable, "node(s) had no room for the gang's minResources")
)

// pieceTrial judges a node for pieces of minResources.
type pieceTrial struct {
	usage cluster.Usage
	// devices are the free DRA devices. Nobody is evicted for those of pods that are yet to come.
	devices resources.Amounts
	// held is what the search has already set aside on the node.
	held  resources.Amounts
	piece resources.Demand
}

func (r *remainder) try(n *cluster.Node) *pieceTrial {
	t := &pieceTrial{usage: r.heededUsage(n), devices: r.freeDevices(n), held: resources.Amounts{}}
	maps.Copy(t.held, r.held[n])
	return t
}

func (t *pieceTrial) Remove(p *cluster.Pod) { t.usage.Remove(p.Request) }
func (t *pieceTrial) Add(p *cluster.Pod)    { t.usage.Add(p.Request) }

func (t *pieceTrial) Refusal() *fwk.Status {
	if t.count(t.piece, nil) == 0 {
		return noRoomLeft
	}
	return nil
}

func (t *pieceTrial) free(name resources.Name) int64 {
	return max(0, t.usage.Of(name).Free()+t.devices[name]-t.held[name])
}

// count returns how many of a piece have room and add up to no more than atMost, or with nil, whether one has room.
func (t *pieceTrial) count(piece resources.Demand, atMost resources.Amounts) int64 {
	count := int64(math.MaxInt64)
	if t.usage.Pods.Free() == 0 {
		return 0
	}
	for _, s := range piece {
		count = min(count, t.free(s.Name)/s.Amount, cmp.Or(atMost[s.Name]/s.Amount, 1))
	}
	// A node that shares its GPUs offers a number of slots, which says little of how many pods its cards hold.
	if t.usage.Cards.Layout != nil && piece.Of(resources.GPUs) > 0 {
		count = int64(sort.Search(int(count), func(i int) bool { return !t.cardsHold(piece, int64(i)+1) }))
	}
	return count
}

func (t *pieceTrial) cardsHold(piece resources.Demand, count int64) bool {
	total := maps.Clone(t.held)
	total.Add(piece, count)
	return cards.NewPicker(hami.RequestOf(reservation.Placeholder(total))).Fits(&t.usage.Cards)
}
