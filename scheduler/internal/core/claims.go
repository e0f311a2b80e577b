package core

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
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
	var first, tooDear *cluster.Node
	for n := range a.ranking.InOrder() {
		status := a.claimsOn(ctx, n).Filter(ctx)
		if status == nil && !a.affords(n) {
			tooDear = n
			continue
		}
		if status == nil {
			// A pod that cannot be scored fails only if a second node would serve it too.
			if err := a.class.Judge.ScoreErr; err == nil {
				return n, nil
			} else if first != nil {
				return nil, err
			}
			first = n
			continue
		}
		if err := errorOf(status); err != nil {
			return nil, err
		}
		a.claimRefusals.add(status)
	}
	if first == nil && tooDear != nil {
		c.blameBudget(a, tooDear)
	}
	return first, nil
}

// claimsTrials judge a node with its nominees and, if it has any, without them:
// a volume that the pod shares with a nominee may never be attached otherwise.
type claimsTrials []*upstream.ClaimsTrial

func (a *attempt) claimsOn(ctx context.Context, n *cluster.Node) claimsTrials {
	trials := claimsTrials{a.claims.On(n.Info)}
	for _, p := range n.Nominees {
		if p.Outranks(a.class.Priority) {
			trials[0].Add(ctx, p)
			trials = append(trials[:1], a.claims.On(n.Info))
		}
	}
	return trials
}

func (trials claimsTrials) Add(ctx context.Context, p *cluster.Pod) {
	for _, t := range trials {
		t.Add(ctx, p)
	}
}

func (trials claimsTrials) Remove(ctx context.Context, p *cluster.Pod) {
	for _, t := range trials {
		t.Remove(ctx, p)
	}
}

func (trials claimsTrials) Filter(ctx context.Context) *fwk.Status {
	for _, t := range trials {
		if status := t.Filter(ctx); status != nil {
			return status
		}
	}
	return nil
}

// noteCause reports whether something else refuses a pod with claims than last time.
func (a *attempt) noteCause() bool {
	if a.claims == nil {
		return false
	}
	before := a.pending.Cause
	if a.pending.Cause = "nodes"; a.refusal != nil {
		a.pending.Cause = a.refusal.Message()
	}
	return a.pending.Cause != before
}

// ClaimsSlow has a placed pod say that it still waits for its volumes or
// devices. The nomination keeps autoscalers from removing its node meanwhile.
func (c *Core) ClaimsSlow(placement Decision) {
	if r := c.pods[placement.Pod.UID]; r != nil && r.binding() && r.placed.Node.Name == placement.Node {
		d := c.tell(r, "", v1alpha1.ReasonClaimsPending, "waiting for the pod's volumes and devices to be ready on node "+placement.Node)
		d.Nominated = placement.Node
		c.outbox = append(c.outbox, d)
	}
}

// claimsChanged wakes the pods that a change to a volume or device may help.
func (c *Core) claimsChanged(ctx context.Context, before, after runtime.Object) {
	for line := range c.queue.Asleep(queue.Claims) {
		if slices.ContainsFunc(line.Pods(), func(p *queue.Pod) bool {
			return c.Plugins.CouldHelp(ctx, p.Object, line.Block.ByClaims, before, after)
		}) {
			c.wake(line, 0)
		}
	}
}

// claimHolderCame wakes the pods that share a volume with one that was just
// placed. On its node they now need no further attachment.
func (c *Core) claimHolderCame(holder *v1.Pod) {
	if c.queue.Sleepers(queue.Claims) == 0 {
		return
	}
	held := slices.Collect(framework.PodPVCKeys(holder))
	if len(held) == 0 {
		return
	}
	for line := range c.queue.Asleep(queue.Claims) {
		for _, p := range line.Pods() {
			for key := range framework.PodPVCKeys(p.Object) {
				if slices.Contains(held, key) {
					c.wake(line, 0)
				}
			}
		}
	}
}

// claimHolderLeft wakes the pods that may have waited for a pod's volumes.
func (c *Core) claimHolderLeft(ctx context.Context, p *cluster.Pod) {
	if c.queue.Sleepers(queue.Claims) > 0 {
		// The plugins ignore a pod without a node, as is one that was about to be bound.
		gone := *p.Object
		gone.Spec.NodeName = p.Node.Name
		c.claimsChanged(ctx, &gone, nil)
	}
}
