package core

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

var (
	queueFull  = fwk.NewStatus(fwk.Unschedulable, "the pod's queue is full")
	overBudget = fwk.NewStatus(fwk.Unschedulable, "node(s) had only GPUs that would pass the pod's quota or its queue's cap")
)

// try starts a what-if for a pod on a node, with its claims and its limits if it has any.
func (c *Core) try(ctx context.Context, a *attempt, n *cluster.Node) preempt.NodeTrial {
	room := a.ranking.Try(n)
	var t preempt.NodeTrial = room
	if a.claims != nil {
		claims := a.claimsOn(ctx, n)
		t = &furtherTrial{
			NodeTrial: t,
			add:       func(p *cluster.Pod) { claims.Add(ctx, p) },
			remove:    func(p *cluster.Pod) { claims.Remove(ctx, p) },
			refusal:   func() *fwk.Status { return claims.Filter(ctx) },
		}
	}
	if a.overCap || a.budget != cards.Unlimited {
		t = c.withinLimits(a, t, room)
	}
	return t
}

func (c *Core) withinLimits(a *attempt, t preempt.NodeTrial, room *ranking.Trial) preempt.NodeTrial {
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
			switch {
			case !c.ledger.Allows(a.queue, a.class.Request.Demand, freed):
				return queueFull
			case !room.Affords(c.cardBudget(a, freed)):
				return overBudget
			default:
				return nil
			}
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
