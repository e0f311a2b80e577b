package core

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
)

// preemptionOutcome is what came of asking whether evictions would help a pod.
type preemptionOutcome struct {
	plan *preempt.Plan
	// nominated is the node that the pod is promised from now on.
	nominated string
	// The message takes the note, or else the refusals if nodes were searched.
	note     string
	refusals histogram
}

func (c *Core) tryPreemption(ctx context.Context, a *attempt) (o preemptionOutcome) {
	switch {
	case !a.class.MayPreempt:
		o.note = "not eligible due to preemptionPolicy=Never."
	case a.ranking == nil:
	case c.awaitsVictims(ctx, a):
		o.nominated, o.note = a.nominated(), "not eligible due to a terminating pod on the nominated node."
	case c.cluster.LowestPriority() < a.class.Priority:
		o.plan = c.chooser.Find(preempt.Search{
			Cluster:  c.cluster,
			Args:     c.Plugins.Profile.Preemption,
			Priority: a.class.Priority,
			Start:    c.Random.IntN(len(c.cluster.Slots())),
			Try:      func(n *cluster.Node) preempt.NodeTrial { return a.try(ctx, n) },
			Refused:  o.refusals.add,
		})
	}
	if o.plan != nil {
		o.nominated = o.plan.Node.Name
		o.note = fmt.Sprintf("found a potential placement for pod on node %s, preempting %d victims", o.nominated, len(o.plan.Victims))
	}
	return o
}

// awaitsVictims reports whether room is still being freed for a nominated pod.
// Until it is, the pod evicts nobody else.
func (c *Core) awaitsVictims(ctx context.Context, a *attempt) bool {
	if a.nominee == nil || !a.nominee.Node.Exists() {
		return false
	}
	n := a.nominee.Node
	return a.try(ctx, n).Refusal().Code() == fwk.Unschedulable && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool {
		return p.Priority < a.class.Priority && (p.Preempted || preemption.PodTerminatingByPreemption(p.Object))
	})
}

// carryOut adds the victims to the preemptor's decision, and takes the node
// from our own nominees of lower priority.
func (c *Core) carryOut(a *attempt, plan *preempt.Plan) {
	d := &c.outbox[len(c.outbox)-1]
	for _, p := range plan.Victims {
		p.Preempted = true
		d.Victims = append(d.Victims, p.Object)
	}
	for _, p := range slices.Clone(plan.Node.Nominees) {
		if r := c.pods[p.Object.UID]; r.pending != nil && p.Priority < a.class.Priority {
			c.nominate(r, "")
			c.queue.AddAlone(r.pending)
			c.outbox = append(c.outbox, c.tell(r, "", v1.PodReasonUnschedulable,
				fmt.Sprintf("the room nominated on node %s went to a pod of higher priority", plan.Node.Name)))
		}
	}
}

// EvictionFailed has a preemptor start over, after a while.
func (c *Core) EvictionFailed(d Decision, err error) {
	for _, victim := range d.Victims {
		if r := c.pods[victim.UID]; r != nil && r.placed != nil {
			r.placed.Preempted = false
		}
	}
	if r := c.pods[d.Pod.UID]; r != nil && r.pending != nil && r.nominated() == d.Nominated {
		c.backOff(r, "", err)
	}
}
