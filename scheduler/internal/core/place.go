package core

import (
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// attempt is one try at placing one pod.
type attempt struct {
	*record

	class   *class.Class
	scope   *ranking.Scope
	began   time.Time
	path    Path
	ranking *ranking.Ranking
	claims  *upstream.Claims
	// taken are the victims chosen so far for the pod's gang.
	taken []preempt.Candidate
	// overCap is set if the pod's queue has no room for its demand.
	overCap bool
	demand  cluster.Demand
	// budget is for shared GPUs. overQuota says so if it is the namespace that has too little left.
	budget    cards.Budget
	overQuota string
	given     hami.Assignment
	// refusal is set if the pod was refused before any node was looked at.
	refusal *fwk.Status
	// claimRefusals are those of the nodes that only the claims ruled out.
	claimRefusals histogram
}

func (c *Core) newAttempt(r *record, scope *ranking.Scope, now time.Time) attempt {
	cl := r.pending.Class
	c.classes.Refresh(cl)
	a := attempt{record: r, class: cl, scope: scope, began: now, path: Scan, demand: cl.Request.Demand}
	a.overCap = !c.ledger.Allows(r.queue, a.demand, nil)
	if a.budget = c.cardBudget(&a, nil); a.budget != cards.Unlimited {
		a.overQuota = c.explainQuota(r.object.Namespace, cl.Request.LeastOfCards())
	}
	return a
}

// findNode returns an approved node for the pod, with its claims reserved, or nil.
func (c *Core) findNode(ctx context.Context, a *attempt) (*cluster.Node, error) {
	// In a full queue the nodes matter only to a pod that could take another's place.
	if a.overQuota != "" || a.overCap && (!a.class.MayPreempt || !a.queue.HoldsBelow(a.priority(a.class.Priority))) {
		a.path = ""
		return nil, nil
	}
	if a.refusal = a.class.Refusal; a.refusal == nil && a.class.HasClaims {
		a.path = Ranked
		a.claims, a.refusal = c.Plugins.BeginClaims(ctx, a.object)
	}
	if a.refusal != nil {
		return nil, errorOf(a.refusal)
	}
	var reused bool
	a.ranking, reused = c.rankings.For(ctx, a.class, a.scope, a.began)
	if a.overCap {
		return nil, nil
	}
	if a.claims != nil {
		return c.findNodeForClaims(ctx, a)
	}
	if reused {
		a.path = Reuse
	}
	return c.findRankedNode(ctx, a)
}

func (c *Core) findRankedNode(ctx context.Context, a *attempt) (*cluster.Node, error) {
	node := c.nominatedNode(a)
	if node == nil {
		// As in kube-scheduler, a pod that cannot be scored fails only if there is a choice.
		if err := a.class.Judge.ScoreErr; err != nil && a.ranking.Feasible() > 1 {
			return nil, err
		}
		node = c.bestAffordable(a)
	}
	if node != nil {
		if status := c.approve(ctx, a, node); status != nil {
			return c.fullPass(ctx, a, node, status)
		}
	}
	if a.nominee == nil && c.Errands != nil && c.upstreamCanDecide(a) {
		c.Errands.Audit(ctx, nameOf(node), func() upstream.Question { return c.question(a) })
	}
	return node, nil
}

// upstreamCanDecide reports whether a full pass, which knows of no gang's domain, shard or card, would be right.
func (c *Core) upstreamCanDecide(a *attempt) bool {
	gpus := a.class.Request.GPUs
	return a.scope == nil && !c.cluster.Sharded() && !c.cluster.SharesGPUs() && (gpus == nil || !gpus.NeedsCards())
}

// nominatedNode returns the node that the pod was promised, if it now has room.
func (c *Core) nominatedNode(a *attempt) *cluster.Node {
	if a.nominee != nil && a.nominee.Node.Exists() && a.ranking.Try(a.nominee.Node).Fits() && a.affords(a.nominee.Node) {
		return a.nominee.Node
	}
	return nil
}

// approve checks a proposal without the ranking's order: by upstream's filters
// on upstream's own bookkeeping, and by the counts for spread and affinity.
func (c *Core) approve(ctx context.Context, a *attempt, n *cluster.Node) *fwk.Status {
	prefetch.Node(n)
	if status := a.class.Judge.Approve(ctx, a.object, n.InfoAgainst(a.class.Priority)); status != nil {
		return status
	}
	return a.ranking.Try(n).Refusal()
}

// fullPass is the way out if a ranking proposes a node that is not approved,
// which only a fault in Stencil can cause.
func (c *Core) fullPass(ctx context.Context, a *attempt, proposed *cluster.Node, refusal *fwk.Status) (*cluster.Node, error) {
	klog.FromContext(ctx).Error(refusal.AsError(), "The ranking proposed a node that was not approved; deciding by a full pass",
		"pod", klog.KObj(a.object), "node", proposed.Name)
	a.path = Full
	c.rankings.Discard(a.class)
	if !c.upstreamCanDecide(a) {
		return nil, refusal.AsError()
	}
	best, err := c.Plugins.FullPass(ctx, c.question(a))
	if err != nil {
		return nil, err
	}
	if len(best) == 0 {
		return nil, fmt.Errorf("node %s was proposed but not approved: %w", proposed.Name, refusal.AsError())
	}
	return c.cluster.Node(best[c.Random.IntN(len(best))]), nil
}

func (c *Core) question(a *attempt) upstream.Question {
	return upstream.Question{Pod: a.object, Cluster: c.cluster.Snapshot(), Selectors: c.classes.Selectors(a.object.Namespace)}
}

// assume holds the pod's room.
func (c *Core) assume(a *attempt, n *cluster.Node) {
	if a.class.Request.GPUs != nil {
		a.given = a.ranking.Try(n).Assign(a.budget)
	}
	a.placed = c.cluster.PlaceOn(a.object, n, a.holding(a.given), a.class.Terms, a.class.LastCohort)
	a.class.LastCohort = a.placed.Cohort
	c.account(a.record)
}

// commit sends an assumed pod to be bound. It keeps its room until that is seen or has failed.
func (c *Core) commit(a *attempt) {
	if a.nominated() != "" {
		c.ledger.Reliefs++ // Unlike the promise, the pod can be evicted to make room under the cap.
	}
	c.withdraw(a.record)
	c.dequeue(a.pending)
	c.claimHolderCame(a.object)
	c.outbox = append(c.outbox, Decision{Pod: a.object, Path: a.path, Node: a.placed.Node.Name, Claims: a.claims, Cards: a.given})
}

// errorOf tells a plugin's failure from its refusal.
func errorOf(status *fwk.Status) error {
	if status.IsRejected() {
		return nil
	}
	return status.AsError()
}

func nameOf(n *cluster.Node) string {
	if n == nil {
		return ""
	}
	return n.Name
}
