package core

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// findNodeForClaims takes the best of the ranked nodes that can serve the pod's
// volumes and devices, and reserves them.
func (c *Core) findNodeForClaims(ctx context.Context, a *attempt) (*cluster.Node, error) {
	node, err := c.firstToServeClaims(ctx, a)
	if node == nil {
		return nil, err
	}
	if status := c.approve(ctx, a, node); status != nil {
		c.rankings.Discard(a.class)
		return nil, status.AsError()
	}
	return node, a.claims.Reserve(ctx, node.Name).AsError()
}

func (c *Core) firstToServeClaims(ctx context.Context, a *attempt) (*cluster.Node, error) {
	if n := c.nominatedNode(a); n != nil && a.claimsOn(ctx, n).Filter(ctx) == nil {
		return n, nil
	}
	for n := range a.ranking.InOrder() {
		status := a.claimsOn(ctx, n).Filter(ctx)
		if status == nil {
			return n, nil
		}
		if err := errorOf(status); err != nil {
			return nil, err
		}
		a.claimRefusals.add(status)
	}
	return nil, nil
}

func (a *attempt) claimsOn(ctx context.Context, n *cluster.Node) *upstream.ClaimsTrial {
	t := a.claims.On(n.Info)
	for _, p := range n.Nominees {
		if p.Outranks(a.class.Priority) {
			t.Add(ctx, p)
		}
	}
	return t
}

// try starts a trial of the pod on a node, with its claims if it has any.
func (a *attempt) try(ctx context.Context, n *cluster.Node) preempt.NodeTrial {
	if a.claims == nil {
		return a.ranking.Try(n)
	}
	claims := a.claimsOn(ctx, n)
	return &trialWithClaims{
		room:   a.ranking.Try(n),
		add:    func(p *cluster.Pod) { claims.Add(ctx, p) },
		remove: func(p *cluster.Pod) { claims.Remove(ctx, p) },
		filter: func() *fwk.Status { return claims.Filter(ctx) },
	}
}

type trialWithClaims struct {
	room        preempt.NodeTrial
	add, remove func(*cluster.Pod)
	filter      func() *fwk.Status
}

func (t *trialWithClaims) Add(p *cluster.Pod)    { t.room.Add(p); t.add(p) }
func (t *trialWithClaims) Remove(p *cluster.Pod) { t.room.Remove(p); t.remove(p) }
func (t *trialWithClaims) Fits() bool            { return t.Refusal() == nil }

func (t *trialWithClaims) Refusal() *fwk.Status {
	if status := t.room.Refusal(); status != nil {
		return status
	}
	return t.filter()
}

// claimsChanged wakes the pods that a change to a volume or device may help.
func (c *Core) claimsChanged(ctx context.Context, before, after runtime.Object) {
	for line := range c.queue.BlockedByClaims() {
		if c.Plugins.CouldHelp(ctx, line.First().Object, line.Block.ByClaims, before, after) {
			c.wake(line, 0)
		}
	}
}

// deleteNode also frees the volumes of the pods that the node leaves behind.
func (c *Core) deleteNode(ctx context.Context, name string) {
	if n := c.cluster.Node(name); n != nil {
		c.cluster.DeleteNode(name)
		for _, p := range n.Pods {
			c.claimHolderLeft(ctx, p)
		}
	}
}

// claimHolderLeft wakes the pods that may have waited for a pod's volumes.
func (c *Core) claimHolderLeft(ctx context.Context, p *cluster.Pod) {
	if _, byClaims := c.queue.Sleepers(); byClaims > 0 {
		// The plugins ignore a pod without a node, as is one that was about to be bound.
		gone := *p.Object
		gone.Spec.NodeName = p.Node.Name
		c.claimsChanged(ctx, &gone, nil)
	}
}
