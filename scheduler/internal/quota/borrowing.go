package quota

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Offer is what a node adds to the room in which guarantees can be met. It is zero for one that takes no ordinary work.
type Offer struct {
	Amounts v1.ResourceList
	// Cards is the number of its shared GPUs, whose slots are among the Amounts.
	Cards int64
}

// ReplaceOffer takes a change in a node's.
func (t *Tree) ReplaceOffer(before, after Offer) {
	if before.Cards == after.Cards && resources.Same(before.Amounts, after.Amounts) {
		return
	}
	t.countOffer(before, -1)
	t.countOffer(after, 1)
	t.changes.Relieved = t.changes.Relieved || t.pools == nil || len(t.pools) > 0
}

func (t *Tree) countOffer(o Offer, sign int64) {
	amounts := resources.AmountsOf(o.Amounts)
	t.offered.Add(amounts.Demand(), sign)
	t.cards += sign * o.Cards
	if o.Cards == 0 {
		t.wholeGPUs += sign * amounts[resources.GPUs]
	}
}

// forQueues returns what the nodes offer beyond the pods that are in no queue.
func (t *Tree) forQueues(name resources.Name) int64 {
	offered := t.offered[name]
	if name == resources.GPUs && t.wholeGPUs > 0 {
		offered = t.wholeGPUs + t.cards // A guarantee of whole GPUs is not met by ten slots of one card.
	}
	return offered - t.root.held[name]
}

// pool is how the queues stand toward one resource that some of them are guaranteed.
type pool struct {
	// spokenFor adds up each queue's guarantee or, if that is more, what it holds and will not give back.
	spokenFor int64
	// unmet adds up the guarantees that are not in use.
	unmet int64
}

func (t *Tree) poolsNow() map[resources.Name]*pool {
	if t.pools != nil {
		return t.pools
	}
	t.pools = map[resources.Name]*pool{}
	for _, a := range t.queues {
		for _, name := range a.named {
			t.pools[name] = &pool{}
		}
	}
	for name, p := range t.pools {
		for _, a := range t.queues {
			p.add(a.partOf(name), 1)
		}
	}
	return t.pools
}

func (p *pool) add(part pool, sign int64) {
	p.spokenFor += sign * part.spokenFor
	p.unmet += sign * part.unmet
}

// maxPart is beyond any cluster, and small enough that the sum of all queues' parts does not overflow.
const maxPart = 1 << 52

func (a *Account) partOf(name resources.Name) pool {
	guarantee, firm := a.guarantee[name], a.unpreemptible[name]
	if !a.reclaimable {
		firm = a.committed(name)
	}
	return pool{spokenFor: min(max(guarantee, firm), maxPart), unmet: min(max(0, guarantee-a.committed(name)), maxPart)}
}

// countInPools takes a queue's part out of the pools before a charge, and puts it back after.
func (t *Tree) countInPools(a *Account, demand resources.Demand, sign int64) {
	if len(t.pools) == 0 {
		return
	}
	for _, s := range demand {
		if p := t.pools[s.Name]; p != nil {
			part := a.partOf(s.Name)
			p.add(part, sign)
			// A guarantee that has just come to be all in use holds nobody back any more.
			excess := a.committed(s.Name) - a.guarantee[s.Name]
			t.changes.Relieved = t.changes.Relieved || sign > 0 && a.guarantee[s.Name] > 0 && 0 <= excess && excess < s.Amount
		}
	}
}

// withoutBorrowing returns how much the queue can hold of a resource that it will not give back.
// With all other guarantees in use there is none to borrow, and then only more nodes would help.
func (a *Account) withoutBorrowing(name resources.Name) int64 {
	if limit, unmet := a.besideGuarantees(name); unmet {
		return limit
	}
	return Unlimited
}

// besideGuarantees returns what the other queues leave of a resource, and whether any of their guarantees is not in use.
func (a *Account) besideGuarantees(name resources.Name) (limit int64, unmet bool) {
	p := a.tree.poolsNow()[name]
	if p == nil {
		return Unlimited, false
	}
	others := *p
	others.add(a.partOf(name), -1)
	return max(a.tree.forQueues(name)-others.spokenFor, a.guarantee[name]), others.unmet > 0
}

// wouldBorrow reports whether a queue that is not reclaimable could not keep a demand if other queues fell
// below their guarantees. Its own victims could make them, and would then have gone for nothing.
func (a *Account) wouldBorrow(demand resources.Demand, change resources.Amounts) bool {
	return !a.reclaimable && slices.ContainsFunc(demand, func(s resources.Scalar) bool {
		limit, _ := a.besideGuarantees(s.Name)
		return a.committed(s.Name)+change[s.Name]+s.Amount > limit && a.tree.poolsNow()[s.Name].spokenFor > a.partOf(s.Name).spokenFor
	})
}

// WhyUnpreemptibleMayNot says how a demand of work that is not preemptible would borrow another queue's guarantee, or is empty.
// credit is what the work has been charged already, as a negative amount.
func (a *Account) WhyUnpreemptibleMayNot(demand resources.Demand, credit resources.Amounts) string {
	for _, s := range demand {
		held, limit := a.unpreemptible[s.Name]+credit[s.Name], a.withoutBorrowing(s.Name)
		if limit != Unlimited && s.Amount > limit-held {
			return fmt.Sprintf("queue %s is full for work that is not preemptible: %s more would pass %s, all that it may hold beside other queues' guarantees. To let it borrow those, remove %s or %s",
				a.Name, s, resources.Scalar{Name: s.Name, Amount: limit}.Quantity(), v1alpha1.PreemptibleLabel, volcano.PodPreemptable)
		}
	}
	return ""
}

// Secures reports whether a demand borrows nothing that any queue is guaranteed, and uses some of this one's
// guarantee, after a change that is not booked yet. A nil Account secures nothing.
func (a *Account) Secures(demand resources.Demand, change resources.Amounts) bool {
	if a == nil || !a.Guarantees(demand, change) {
		return false
	}
	return !slices.ContainsFunc(demand, func(s resources.Scalar) bool { return a.tree.poolsNow()[s.Name] != nil && !a.within(s, change) })
}
