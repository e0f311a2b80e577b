package core

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 10 * time.Second
	// messageLifetime is how long a sleeping line's message is given to newcomers.
	messageLifetime = 5 * time.Second
)

// wait deals with a lone pod that has no place as things are.
func (c *Core) wait(ctx context.Context, a *attempt) {
	p, promised := a.pending, a.nominated()
	outcome := c.tryPreemption(ctx, a)
	line := p.Line()
	block := c.blockFor(a, line)
	alone := outcome.nominated != "" || promised != "" || len(block.ByClaims) > 0
	if alone {
		line = c.queue.AddAlone(p, line.Key)
	}
	// Explaining takes a look at every node, so it is left out unless a pod will hear it.
	news := p.Told != block.Reason || outcome.nominated != promised || outcome.plan != nil
	reworded := a.noteCause() && !news
	switch {
	case a.overCap || a.overQuota != "":
	case news || reworded || !alone && line.HasUntold():
		block.Message, block.Explained = c.explain(a, &outcome), a.began
	default:
		block.Message, block.Explained = line.Block.Message, line.Block.Explained
	}

	c.setAside(a.record, false)
	if outcome.nominated == "" {
		c.withdraw(a.record)
		c.rankings.Shelve(a.class)
		block.Smallest = a.class.Fit.Smallest()
	} else {
		c.nominate(a.record, outcome.nominated, outcome.against)
		block.Promised, block.ByShares = a.nominee.Node, false
	}
	if news || reworded {
		d := c.tell(a.record, a.path, block.Reason, block.Message)
		d.Passing, d.Reworded = a.claims != nil && a.refusal != nil, reworded
		c.outbox = append(c.outbox, d)
	}
	if plan := outcome.plan; plan != nil {
		c.outbox[len(c.outbox)-1].Victims = c.condemn(plan.Victims)
		c.displace(plan.Node, line.Priority)
	} else {
		c.releaseDevices(ctx, a)
	}
	took := c.Clock.Since(a.began)
	c.waker.spend(took)
	c.queue.Sleep(line, block, c.restUntil(a.began.Add(took), took, &block))
}

// releaseDevices gives up devices that tie the pod to nodes on which it does not fit.
func (c *Core) releaseDevices(ctx context.Context, a *attempt) {
	if a.claims != nil && a.claims.MayRelease() && c.Errands != nil {
		c.Errands.ReleaseDevices(ctx, a.claims)
	}
}

func (c *Core) blockFor(a *attempt, line *queue.Line) queue.Block {
	block := queue.Block{Reason: v1.PodReasonUnschedulable, Demand: c.cluster.MostDemand(a.class.Request)}
	switch {
	case a.overQuota != "":
		block = c.quotaFull(a)
	case a.overCap:
		block = c.queueFull(line, a.demand)
		block.Demand = a.class.Request.Demand // On other cards it may need no more than this.
	}
	block.ByQuota = a.budget != cards.Unlimited
	if a.ranking != nil {
		block.ByRoom, block.ByRules = true, a.ranking.RuleRefused()
		block.ByShares = a.class.MayPreempt && block.Reason == v1.PodReasonUnschedulable
	}
	if a.claims != nil {
		block.ByClaims = a.claims.RefusedBy
	}
	return block
}

// queueFull is not "Unschedulable", or autoscalers would buy nodes in vain.
func (c *Core) queueFull(line *queue.Line, demand cluster.Demand) queue.Block {
	return queue.Block{
		Reason: v1alpha1.ReasonQueueFull, Message: c.ledger.WhyNot(line.Share, demand), Explained: c.Clock.Now(),
		ByQueue: true, Demand: demand,
	}
}

// restUntil keeps pods that claims block to about half of the loop's time. Each
// of their attempts may run the volume and device plugins on every node.
func (c *Core) restUntil(now time.Time, took time.Duration, block *queue.Block) time.Time {
	if len(block.ByClaims) == 0 {
		return time.Time{}
	}
	return now.Add(min(took*time.Duration(c.queue.Sleepers(queue.Claims)), maxBackoff))
}

// barredByQueue puts a line to sleep if its queue takes none of its pods, or none just now.
func (c *Core) barredByQueue(line *queue.Line, started bool) bool {
	namespace := line.First().Object.Namespace
	labels, _ := c.cluster.Namespace(namespace)
	reason, message := line.Share.Bars(namespace, labels, started)
	if reason != "" {
		c.bar(line, queue.Block{Reason: reason, Message: message, Explained: c.Clock.Now(), ByQueue: true})
	}
	return reason != "" || c.awaitsTurn(line)
}

// bar puts a line to sleep for a cause that no node can lift, so it keeps no room.
func (c *Core) bar(line *queue.Line, block queue.Block) {
	if line.Gang != nil {
		c.endWait(c.gangs.byKey[*line.Gang])
	}
	if line.Gang != nil || len(line.Pods()) == 1 {
		for _, p := range line.Pods() {
			c.withdrawAndTell(c.pods[p.Object.UID], block.Reason, block.Message)
		}
	}
	c.queue.Sleep(line, block, time.Time{})
}

// withdrawAndTell ends a pod's nomination. If that showed in its status, the pod hears of it.
func (c *Core) withdrawAndTell(r *record, reason, message string) {
	shown := r.nominated() != ""
	if c.withdraw(r); shown {
		c.outbox = append(c.outbox, c.tell(r, "", reason, message))
	}
}

// backOff has a pod sit out an error: alone so that it holds up no other, or
// else with the gang that cannot do without it.
func (c *Core) backOff(r *record, path Path, err error) {
	p := r.pending
	until := c.countError(p)
	if p.Told != v1.PodReasonSchedulerError || r.nominated() != "" {
		c.withdraw(r)
		c.outbox = append(c.outbox, c.tell(r, path, v1.PodReasonSchedulerError, err.Error()))
	}
	switch line := p.Line(); {
	case line == nil:
	case line.Gang == nil:
		c.queue.Delay(c.queue.AddAlone(p, line.Key), until)
	default:
		r.gang.notBefore = until
		c.queue.Delay(line, until)
		for _, member := range line.Pods() {
			c.withdrawAndTell(c.pods[member.Object.UID], v1.PodReasonSchedulerError, err.Error())
		}
	}
}

// retryMember keeps the room of a failed bind through the backoff. On a busy
// cluster it would be gone at once, and the rest of the gang bound in vain.
func (c *Core) retryMember(r *record, node string, err error) {
	r.gang.notBefore = c.countError(r.pending)
	c.nominate(r, node, max(r.gang.priority, scheduling.HighestUserDefinablePriority))
	c.outbox = append(c.outbox, c.tell(r, "", v1.PodReasonSchedulerError, err.Error()))
}

// countError returns the end of the backoff that follows.
func (c *Core) countError(p *queue.Pod) time.Time {
	p.Errors++
	return c.Clock.Now().Add(min(firstBackoff<<min(p.Errors-1, 10), maxBackoff))
}

// tellNext gives one more pod of a sleeping line the line's reason.
func (c *Core) tellNext() (Decision, bool) {
	p := c.queue.NextUntold()
	if p == nil {
		return Decision{}, false
	}
	block, path := &p.Line().Block, Path("")
	if block.Reason == v1.PodReasonUnschedulable {
		path = Reuse
	}
	return c.tell(c.pods[p.Object.UID], path, block.Reason, block.Message), true
}

func (c *Core) tell(r *record, path Path, reason, message string) Decision {
	r.pending.Told = reason
	c.account(r)
	return Decision{Pod: r.object, Path: path, Reason: reason, Message: message, Nominated: r.nominated()}
}
