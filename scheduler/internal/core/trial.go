package core

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
)

var queueFull = fwk.NewStatus(fwk.Unschedulable, "the pod's queue is full")

// try starts a what-if for a pod on a node, with its claims and its queue's cap if it has any.
func (c *Core) try(ctx context.Context, a *attempt, n *cluster.Node) preempt.NodeTrial {
	var t preempt.NodeTrial = a.ranking.Try(n)
	if a.claims != nil {
		claims := a.claimsOn(ctx, n)
		t = &furtherTrial{
			NodeTrial: t,
			add:       func(p *cluster.Pod) { claims.Add(ctx, p) },
			remove:    func(p *cluster.Pod) { claims.Remove(ctx, p) },
			refusal:   func() *fwk.Status { return claims.Filter(ctx) },
		}
	}
	if a.overCap {
		t = c.withinCap(a, t)
	}
	return t
}

func (c *Core) withinCap(a *attempt, t preempt.NodeTrial) preempt.NodeTrial {
	freed := cluster.Amounts{}
	free := func(p *cluster.Pod, times int64) {
		if c.recordOf(p).queue == a.queue {
			freed.Add(p.Request.Demand, times)
		}
	}
	return &furtherTrial{
		NodeTrial: t,
		add:       func(p *cluster.Pod) { free(p, -1) },
		remove:    func(p *cluster.Pod) { free(p, 1) },
		refusal: func() *fwk.Status {
			if c.ledger.Allows(a.queue, a.class.Request.Demand, freed) {
				return nil
			}
			return queueFull
		},
	}
}

// furtherTrial adds one more condition to a trial.
type furtherTrial struct {
	preempt.NodeTrial

	add, remove func(*cluster.Pod)
	refusal     func() *fwk.Status
}

func (t *furtherTrial) Add(p *cluster.Pod)    { t.NodeTrial.Add(p); t.add(p) }
func (t *furtherTrial) Remove(p *cluster.Pod) { t.NodeTrial.Remove(p); t.remove(p) }
func (t *furtherTrial) Fits() bool            { return t.Refusal() == nil }

func (t *furtherTrial) Refusal() *fwk.Status {
	if status := t.NodeTrial.Refusal(); status != nil {
		return status
	}
	return t.refusal()
}
