package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
)

// preemptionOutcome is what came of asking whether evictions would help a pod.
type preemptionOutcome struct {
	plan *preempt.Plan
	// nominated is the node that the pod is promised from now on, against pods up to a priority.
	nominated string
	against   int32
	// The message takes the note, or else the refusals if nodes were searched.
	note     string
	refusals histogram
}

func (c *Core) tryPreemption(ctx context.Context, a *attempt) (o preemptionOutcome) {
	switch {
	case !a.class.MayPreempt:
		o.note = "not eligible due to preemptionPolicy=Never."
	case a.ranking == nil || a.overQuota != "":
	case c.awaitsVictims(ctx, a):
		o.nominated, o.against = a.nominated(), a.nominee.Priority
		o.note = "not eligible due to a terminating pod on the nominated node."
	default:
		policy := c.evictionsFor(a.record, a.priority(a.class.Priority), c.cluster.MostDemand(a.class.Request))
		if policy == nil {
			break
		}
		if o.plan = c.search(ctx, a, &c.chooser, policy, &o.refusals); o.plan != nil {
			o.nominated, o.against = o.plan.Node.Name, policy.holdAgainst()
			o.note = fmt.Sprintf("found a potential placement for pod on node %s, preempting %d victims", o.nominated, len(o.plan.Victims))
		}
	}
	return o
}

// searchWidth is kube-scheduler's default, for a profile that has preemption off.
var searchWidth = &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}

func (c *Core) search(ctx context.Context, a *attempt, chooser *preempt.Chooser, policy preempt.Policy, refusals *histogram) *preempt.Plan {
	return chooser.Find(preempt.Search{
		Cluster: c.cluster,
		Args:    cmp.Or(c.Plugins.Profile.Preemption, searchWidth),
		Policy:  policy,
		Taken:   a.taken,
		Start:   c.Random.IntN(max(1, len(c.cluster.Slots()))),
		Try:     func(n *cluster.Node) preempt.NodeTrial { return c.try(ctx, a, n) },
		Refused: refusals.add,
	})
}

// awaitsVictims reports whether room is still being freed for a nominated pod.
// Until it is, the pod evicts nobody else.
func (c *Core) awaitsVictims(ctx context.Context, a *attempt) bool {
	if a.nominated() == "" || !a.nominee.Node.Exists() {
		return false
	}
	return c.try(ctx, a, a.nominee.Node).Refusal().Code() == fwk.Unschedulable && isBeingFreed(a.nominee)
}

func isBeingFreed(nominee *cluster.Pod) bool {
	return slices.ContainsFunc(nominee.Node.Pods, func(p *cluster.Pod) bool { return p.Priority < nominee.Priority && isPreempted(p) })
}

func isPreempted(p *cluster.Pod) bool {
	return p.Preempted || preemption.PodTerminatingByPreemption(p.Object)
}

// condemn marks victims as leaving, and returns their objects.
func (c *Core) condemn(victims []preempt.Candidate) []*v1.Pod {
	objects := make([]*v1.Pod, len(victims))
	for i, v := range victims {
		v.Pod.Preempted, objects[i] = true, v.Pod.Object
		c.account(c.recordOf(v.Pod))
	}
	slices.SortFunc(objects, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return objects
}

// displace takes a node from our own nominees of a lower priority. They look again.
func (c *Core) displace(n *cluster.Node, priority int32) {
	for _, p := range slices.Clone(n.Nominees) {
		r := c.recordOf(p)
		if !r.waits() || r.reserving || p.Priority >= priority || r.pending.Line() == nil {
			continue
		}
		c.withdraw(r)
		c.wake(r.pending.Line(), 0)
		c.outbox = append(c.outbox, c.tell(r, "", v1.PodReasonUnschedulable,
			fmt.Sprintf("the room nominated on node %s went to a pod of higher priority", n.Name)))
	}
}

// EvictionFailed has a preemptor start over, after a while.
func (c *Core) EvictionFailed(d Decision, err error) {
	for _, victim := range d.Victims {
		if r := c.pods[victim.UID]; r != nil && r.placed != nil {
			r.placed.Preempted = false
			c.account(r)
			c.victimLeft(r.placed)
		}
	}
	if r := c.pods[d.Pod.UID]; r != nil && r.waits() && r.nominated() == d.Nominated {
		c.backOff(r, "", err)
	}
}
