package refusal

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/pending"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Hint says what news means for a refused unit.
type Hint uint8

const (
	// Skip means that another attempt would fail in the same way.
	Skip Hint = iota
	// Contend means that the news brings something that other units may take first. Ask StillHopeful at the unit's turn.
	Contend
	// Retry means that another attempt may go differently.
	Retry
)

// hints is what a Refusal remembers to judge news by.
type hints struct {
	room room
	// nominated are the nodes on which victims are making room. They go by ID, since a deleted node's slot may be made anew.
	nominated sets.Set[cluster.NodeID]
	// refusedBy names the volume and device plugins that refused.
	refusedBy            sets.Set[string]
	least, unpreemptible resources.Demand
	credit, replaced     quota.Change
	guaranteed           quota.Cover
	// wantsDevices is set if minResources may lack DRA devices, for which there is no claim yet.
	wantsDevices bool
	// reliefs is the queue's, if onlyCaps is set: nothing but its caps limits the unit.
	reliefs  int
	onlyCaps bool

	wantsToReserve   bool
	starvationsEnded int
	// nextLook becomes RetryAt once a node is freed.
	nextLook time.Time
}

// Hint judges news.
func (r *Refusal) Hint(ctx context.Context, n *News) Hint {
	on := func(topic pending.Topics) bool { return r.Topics&n.Topics&topic != 0 }
	looksAgain := on(Room|Quota) && r.lookSooner()
	switch {
	case on(Terms) && (n.Anything || slices.Contains(n.Queues, r.unit.Queue) || slices.Contains(n.Namespaces, r.unit.Namespace())),
		on(Turn) && r.turnCame(n),
		on(Victims),
		on(Reservations) && r.Reason == v1alpha1.ReasonReserved,
		on(Rules) && r.rulesMayAllow(n),
		on(Claims) && r.claimsMayAllow(ctx, n),
		on(Quota) && r.relieved() && r.limitsMayAllow(),
		on(Shares) && r.sharesMayAllow(),
		on(Room) && r.victimsHaveGone(n),
		on(Room|Nodes) && r.room.homeMayMove(r.state, n):
		return Retry
	case on(Room) && r.room.grows(ctx, r.state, n, n.freed),
		on(Nodes) && r.room.grows(ctx, r.state, n, n.changed),
		on(Reservations) && r.mayReserve(),
		looksAgain:
		return Contend
	default:
		return Skip
	}
}

func (r *Refusal) lookSooner() bool {
	sooner := !r.nextLook.IsZero() && r.RetryAt.After(r.nextLook)
	if sooner {
		r.RetryAt = r.nextLook
	}
	return sooner
}

// StillHopeful reports whether what made a hint say Contend is still there. One
// freed slot may wake thousands of units, and trying each would take a scan.
func (r *Refusal) StillHopeful(ctx context.Context) bool {
	return r.room.suffices(ctx, r.state) || r.mayReserve()
}

// turnCame goes by the highest queue that has a cap, as the turns do.
func (r *Refusal) turnCame(n *News) bool {
	queue := r.state.Quota.Queue(r.unit.Queue)
	return slices.Contains(n.Turns, r.unit.Queue) || queue != nil && queue.Capped() && slices.Contains(n.Turns, queue.TopCapped())
}

// relieved reports false if the accounts that were relieved are not the unit's.
func (r *Refusal) relieved() bool {
	reliefs, onlyCaps := r.state.Quota.Queue(r.unit.Queue).Reliefs()
	return !onlyCaps || !r.onlyCaps || reliefs != r.reliefs
}

func (r *Refusal) mayReserve() bool {
	book := r.state.Reservations
	return r.wantsToReserve && book.StarvationsEnded() != r.starvationsEnded && book.MayStarve(r.unit)
}

func (r *Refusal) rulesMayAllow(n *News) bool {
	return n.DefaultSpread || slices.ContainsFunc(r.unit.Sets, func(set workload.PodSet) bool {
		return slices.ContainsFunc(n.Cluster, func(change cluster.Change) bool { return set.Class.MayLiftRule(change, r.state.Cluster) })
	})
}

func (r *Refusal) claimsMayAllow(ctx context.Context, n *News) bool {
	if r.wantsDevices && slices.ContainsFunc(n.Claims, offersDevices) {
		return true
	}
	return n.ClaimsUnreserved || slices.ContainsFunc(r.unit.Members, func(p *workload.Pod) bool {
		return slices.ContainsFunc(n.Claims, func(c state.ClaimChange) bool {
			return r.state.Plugins.CouldHelp(ctx, p.Object, r.refusedBy, c.Before, c.After)
		}) || slices.ContainsFunc(n.Mounted, func(placed *v1.Pod) bool { return shareAVolume(p.Object, placed) })
	})
}

func offersDevices(c state.ClaimChange) bool {
	_, isSlice := c.After.(*resourcev1.ResourceSlice)
	return isSlice
}

// shareAVolume matters because on the placed pod's node, the other needs no further attachment.
func shareAVolume(a, b *v1.Pod) bool {
	for key := range framework.PodPVCKeys(a) {
		for other := range framework.PodPVCKeys(b) {
			if key == other {
				return true
			}
		}
	}
	return false
}

// limitsMayAllow reports whether the unit's accounts have room for it now, or it could preempt for some.
func (r *Refusal) limitsMayAllow() bool {
	queue := r.state.Quota.Queue(r.unit.Queue)
	return queue != nil && r.state.Quota.Namespace(r.unit.Namespace()).Allows(r.least, nil) &&
		queue.WhyUnpreemptibleMayNot(r.unpreemptible, r.credit) == "" &&
		(queue.Allows(r.least, r.credit) || r.unit.MayPreempt && (queue.HoldsBelow(r.unit.Priority) || r.mayTakeQuota(queue)))
}

// mayTakeQuota reports whether a queue above the unit's is full, and has other queues' pods that the unit might evict.
func (r *Refusal) mayTakeQuota(queue *quota.Account) bool {
	full := queue.FullAbove(r.least, r.credit)
	return full != nil && (r.unit.Critical || r.entitlement(queue).HasLenderIn(full))
}

func (r *Refusal) entitlement(queue *quota.Account) *quota.Entitlement {
	demand := queue.InPools(r.least, r.replaced)
	return queue.Entitlement(demand, demand, r.replaced)
}

func (r *Refusal) sharesMayAllow() bool {
	queue := r.state.Quota.Queue(r.unit.Queue)
	if queue == nil || !r.limitsMayAllow() {
		return false
	}
	if r.nominated == nil && r.unit.MayPreempt && r.entitlement(queue) != nil {
		return true
	}
	// Within its guarantee, the unit need not heed other queues' reservations.
	return !r.state.Reservations.Empty() && queue.Cover(r.least, r.replaced).Widens(r.guaranteed)
}

// victimsHaveGone reports whether a nominated unit has to look again. With one
// node any change there may matter. With many it waits for the last victim, or for a node to change.
func (r *Refusal) victimsHaveGone(n *News) bool {
	isNominated := func(node *cluster.Node) bool { return r.nominated.Has(node.ID) }
	if !slices.ContainsFunc(n.freed, isNominated) {
		return false
	}
	if len(r.nominated) == 1 || slices.ContainsFunc(n.changed, isNominated) {
		return true
	}
	for id := range r.nominated {
		if r.state.HasVictimsOf(r.unit, r.state.Cluster.Slots()[id]) {
			return false
		}
	}
	return true
}
