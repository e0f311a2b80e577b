package core

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// cardBudget is what a pod may take of shared GPUs, once its queue has given up freed.
// What a percentage comes to depends on the card, so this is judged node by node.
func (c *Core) cardBudget(a *attempt, freed cluster.Amounts) cards.Budget {
	if a.class.Request.GPUs == nil {
		return cards.Unlimited
	}
	budget := c.quotaLeft(a.object.Namespace)
	budget.Memory = min(budget.Memory, c.ledger.Room(a.queue, cluster.GPUMemory, freed))
	budget.Cores = min(budget.Cores, c.ledger.Room(a.queue, cluster.GPUCores, freed))
	return budget
}

// affords reports whether the pod stays within its budget on a node that has room for it.
func (a *attempt) affords(n *cluster.Node) bool {
	return a.budget == cards.Unlimited || a.ranking.Try(n).Affords(a.budget)
}

// bestAffordable returns the best node on which the pod stays within its budget, or nil.
func (c *Core) bestAffordable(a *attempt) *cluster.Node {
	best := a.ranking.Best()
	if best == nil || a.affords(best) {
		return best
	}
	return c.nextAffordable(a, best)
}

// nextAffordable is a function of its own because one with such a loop allocates, even if it returns before it.
func (c *Core) nextAffordable(a *attempt, best *cluster.Node) *cluster.Node {
	for n := range a.ranking.InOrder() {
		if a.affords(n) {
			return n
		}
	}
	c.blameBudget(a, best)
	return nil
}

// blameBudget notes whether it is the quota or the queue that keeps a pod off a node.
func (c *Core) blameBudget(a *attempt, n *cluster.Node) {
	trial := a.ranking.Try(n)
	withinQuota := trial.Assign(c.quotaLeft(a.object.Namespace))
	if withinQuota != nil {
		a.overCap, a.demand = true, a.holding(withinQuota).Demand
		return
	}
	a.overQuota = c.explainQuota(a.object.Namespace, a.holding(trial.Assign(cards.Unlimited)).Cards.Total())
}

func (a *attempt) holding(given hami.Assignment) *cluster.Request {
	request := a.class.Request
	if given == nil {
		return request
	}
	return request.Holding(cards.Holding{Charges: request.GPUs.Charges(given)})
}

// SuspectLock keeps GPU pods off a locked node until its lock changes.
func (c *Core) SuspectLock(node string) {
	if n := c.cluster.Node(node); n != nil {
		c.cluster.SuspectLock(n)
	}
}

// observe adds a pod to the mix that packing goes by.
func (c *Core) observe(r *record, request *cluster.Request, nodeKey string) {
	if !r.observed {
		r.observed = true
		c.mix.Observe(request, r.object, nodeKey)
	}
}

// explainSize says so if no card could ever hold a pod, or is empty.
func (c *Core) explainSize(a *attempt) string {
	gpus := a.class.Request.GPUs
	if gpus != nil {
		return cards.Oversize(gpus, c.cluster.LargestCard())
	}
	for _, s := range a.class.Request.Scalars {
		if name := s.Name.Value(); hami.IsSliceResource(name) && c.cluster.SharesGPUs() {
			return fmt.Sprintf("the pod asks for %s, which means nothing without %s", name, hami.ResourceCount)
		}
	}
	return ""
}
