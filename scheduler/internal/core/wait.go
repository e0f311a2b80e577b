package core

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 10 * time.Second
	// messageLifetime is how long a sleeping line's message is given to newcomers.
	messageLifetime = 5 * time.Second
)

// wait deals with a pod that fits nowhere as things are.
func (c *Core) wait(ctx context.Context, a *attempt) {
	p, promised := a.pending, a.nominated()
	outcome := c.tryPreemption(ctx, a)

	block := queue.Block{ByRoom: a.ranking != nil, ByRules: a.ranking != nil && a.ranking.RuleRefused()}
	if a.claims != nil {
		block.ByClaims = a.claims.RefusedBy
	}
	line := p.Line()
	alone := outcome.nominated != "" || promised != "" || len(block.ByClaims) > 0
	if alone {
		line = c.queue.AddAlone(p)
	}
	// Explaining takes a look at every node, so it is left out unless a pod will hear it.
	news := p.Told != v1.PodReasonUnschedulable || outcome.nominated != promised || outcome.plan != nil
	block.Message, block.Explained = line.Block.Message, line.Block.Explained
	if news || !alone && line.HasUntold() {
		block.Message, block.Explained = c.explain(a, &outcome), a.began
	}

	if a.nominee != nil {
		c.cluster.SetAside(a.nominee, false)
	}
	c.nominate(a.record, outcome.nominated)
	if news {
		c.outbox = append(c.outbox, c.tell(a.record, a.path, v1.PodReasonUnschedulable, block.Message))
	}
	if outcome.plan != nil {
		c.carryOut(a, outcome.plan)
	} else if a.claims != nil && a.claims.MayRelease() && c.Errands != nil {
		c.Errands.ReleaseDevices(ctx, a.claims)
	}
	if a.nominee != nil {
		block.Promised = a.nominee.Node
	}
	line.Block = block
	c.queue.Sleep(line, c.restUntil(a, &block))
}

// restUntil keeps pods that claims block to about half of the loop's time. Each
// of their attempts may run the volume and device plugins on every node.
func (c *Core) restUntil(a *attempt, block *queue.Block) time.Time {
	if len(block.ByClaims) == 0 {
		return time.Time{}
	}
	_, others := c.queue.Sleepers()
	now := c.Clock.Now()
	return now.Add(min(now.Sub(a.began)*time.Duration(others), maxBackoff))
}

func (c *Core) explain(a *attempt, outcome *preemptionOutcome) string {
	nodes := c.cluster.Size()
	if nodes == 0 {
		return "no nodes available to schedule pods"
	}
	var (
		message  string
		refusals = a.claimRefusals
	)
	if a.refusal != nil {
		message = noneAvailable(nodes, a.refusal.Message())
	} else {
		for n := range c.cluster.Nodes() {
			if status := a.ranking.Try(n).Refusal(); status != nil {
				refusals.add(status)
			}
		}
		message = refusals.message(nodes)
	}
	switch {
	case c.Plugins.Profile.Preemption == nil:
		return message
	case outcome.note != "":
		return message + " preemption: " + outcome.note
	case outcome.refusals.nodes == nil:
		resolvable := refusals.resolvable()
		outcome.refusals.addMany(preempt.NoVictims, resolvable)
		outcome.refusals.addMany(preempt.NotHelpful, nodes-resolvable)
	}
	return message + " preemption: " + outcome.refusals.message(nodes)
}

// backOff has a pod sit out an error alone, so that it holds up no other.
func (c *Core) backOff(r *record, path Path, err error) {
	p := r.pending
	news := p.Told != v1.PodReasonSchedulerError || r.nominee != nil
	c.nominate(r, "")
	c.queue.Delay(c.queue.AddAlone(p), c.Clock.Now().Add(min(firstBackoff<<min(p.Errors, 10), maxBackoff)))
	p.Errors++
	if news {
		c.outbox = append(c.outbox, c.tell(r, path, v1.PodReasonSchedulerError, err.Error()))
	}
}

// tellNext gives one more pod of a sleeping line the line's message.
func (c *Core) tellNext() (Decision, bool) {
	p := c.queue.NextUntold()
	if p == nil {
		return Decision{}, false
	}
	return c.tell(c.pods[p.Object.UID], Reuse, v1.PodReasonUnschedulable, p.Line().Block.Message), true
}

func (c *Core) tell(r *record, path Path, reason, message string) Decision {
	c.told[r.pending.Told]--
	c.told[reason]++
	r.pending.Told = reason
	return Decision{Pod: r.object, Path: path, Reason: reason, Message: message, Nominated: r.nominated()}
}
