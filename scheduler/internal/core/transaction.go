package core

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

// transaction is members placed and victims taken away in memory, to be kept or undone whole.
type transaction struct {
	approach

	placed  []placement
	victims []preempt.Candidate

	// These describe the first member that found no node.
	refused *attempt
	message string
	err     error
	// ruleRefused is set if spread or affinity refused a node to any member.
	ruleRefused bool
	refusedBy   sets.Set[string]
}

// approach is where members are tried, and in which order.
type approach struct {
	scope        *ranking.Scope
	easiestFirst bool
}

type placement struct {
	attempt

	node *cluster.Node
}

// tryDomains returns the first transaction that places all that the bid needs,
// still open, or nil. With a policy it may take victims away.
func (c *Core) tryDomains(ctx context.Context, b *bid, chooser *preempt.Chooser, policy preempt.Policy) *transaction {
	leaving := c.alreadyLeaving(b, policy)
	for _, approach := range b.approaches(c.domainsFor(ctx, b, policy)) {
		t := &transaction{approach: approach}
		c.lift(t, leaving)
		if c.transact(ctx, b, t, chooser, policy); len(t.placed) == b.need {
			return c.spareVictims(ctx, b, t, chooser, policy)
		}
		c.undo(ctx, t)
		b.ruleRefused = b.ruleRefused || t.ruleRefused
		if policy == nil && (b.best == nil || len(t.placed) > len(b.best.placed)) {
			b.best = t
		}
	}
	return nil
}

// approaches gives unlike members a second order. Small ones may make the minimum
// where a large one would take their room, or be what a large one's affinity asks for.
func (b *bid) approaches(scopes []*ranking.Scope) (approaches []approach) {
	mixed := slices.ContainsFunc(b.members, func(r *record) bool { return r.pending.Class != b.lead })
	for _, scope := range scopes {
		if approaches = append(approaches, approach{scope: scope}); mixed {
			approaches = append(approaches, approach{scope: scope, easiestFirst: true})
		}
	}
	return approaches
}

// alreadyLeaving returns the victims of an earlier round. Were their room not
// counted first, a gang would evict others while they take their time.
func (c *Core) alreadyLeaving(b *bid, policy preempt.Policy) (victims []preempt.Candidate) {
	if policy == nil {
		return nil
	}
	nodes := sets.New[*cluster.Node]()
	for _, r := range b.members {
		if r.nominated() != "" {
			nodes.Insert(r.nominee.Node)
		}
	}
	if len(nodes) > 0 {
		// Those on other nodes still count toward the queue's cap.
		for victim, gangs := range c.gangs.preemptors {
			if slices.Contains(gangs, b.gang) {
				nodes.Insert(victim.Node)
			}
		}
	}
	for n := range nodes {
		if n.Exists() {
			victims = policy.AppendCandidates(victims, n)
		}
	}
	return slices.DeleteFunc(victims, func(v preempt.Candidate) bool { return !c.isLeaving(v) })
}

func (c *Core) isLeaving(v preempt.Candidate) bool { return c.recordOf(v.Pod).leaving() }

// transact places members until it has enough, or can no longer get enough.
func (c *Core) transact(ctx context.Context, b *bid, t *transaction, chooser *preempt.Chooser, policy preempt.Policy) *transaction {
	t.placed = make([]placement, 0, b.need)
	hopeless := sets.New[*class.Class]()
	for i, r := range b.members {
		if t.easiestFirst {
			r = b.members[len(b.members)-1-i]
		}
		if len(t.placed) == b.need || len(t.placed)+len(b.members)-i < b.need {
			break
		}
		if hopeless.Has(r.pending.Class) {
			continue
		}
		a := c.newAttempt(r, t.scope, b.began)
		node, err := c.findNode(ctx, &a)
		if node == nil && err == nil && policy != nil && a.ranking != nil {
			a.taken = t.victims
			if plan := c.search(ctx, &a, chooser, policy, &histogram{}); plan != nil {
				c.lift(t, plan.Victims)
				a = c.newAttempt(r, t.scope, b.began)
				node, err = c.findNode(ctx, &a)
			}
		}
		if node != nil && err == nil {
			c.assume(&a, node)
			t.placed = append(t.placed, placement{a, node})
			continue
		}
		c.noteRefusal(t, &a, err, policy == nil)
		if a.claims == nil {
			hopeless.Insert(a.class)
		}
	}
	return t
}

func (c *Core) noteRefusal(t *transaction, a *attempt, err error, explain bool) {
	t.ruleRefused = t.ruleRefused || a.ranking != nil && a.ranking.RuleRefused()
	if a.claims != nil {
		t.refusedBy = t.refusedBy.Union(a.claims.RefusedBy)
	}
	if t.refused != nil {
		return
	}
	if t.refused, t.err = a, err; explain && err == nil && !a.overCap && a.overQuota == "" {
		t.message, _ = c.explainNodes(a) // now, while the other members hold their room
	}
}

func (c *Core) lift(t *transaction, victims []preempt.Candidate) {
	// A gang's members come in the order of a map, on which a simulation must not depend.
	slices.SortFunc(victims, func(a, b preempt.Candidate) int { return compareNames(c.recordOf(a.Pod), c.recordOf(b.Pod)) })
	for _, v := range victims {
		r := c.recordOf(v.Pod)
		c.cluster.Lift(v.Pod)
		r.lifted = true
		c.account(r)
	}
	t.victims = append(t.victims, victims...)
}

// undo leaves the cluster and the books as they were. The transaction still says what it had done.
func (c *Core) undo(ctx context.Context, t *transaction) {
	for _, p := range slices.Backward(t.placed) {
		if p.claims != nil {
			p.claims.Unreserve(ctx, p.node.Name)
		}
		c.cluster.Lift(p.placed)
		p.placed = nil
		c.account(p.record)
	}
	for _, v := range t.victims {
		r := c.recordOf(v.Pod)
		c.cluster.Restore(v.Pod)
		r.lifted = false
		c.account(r)
	}
	c.waker.overlook(c)
}

// spareVictims tries again with the gangs that have to go anyway taken away
// first. Their room may spare those who were chosen before them.
func (c *Core) spareVictims(ctx context.Context, b *bid, t *transaction, chooser *preempt.Chooser, policy preempt.Policy) *transaction {
	broken := sets.New[*gangState]()
	for _, v := range t.victims {
		if v.Role == preempt.Essential {
			broken.Insert(c.recordOf(v.Pod).gang)
		}
	}
	doomed := slices.DeleteFunc(slices.Clone(t.victims), func(v preempt.Candidate) bool {
		return !broken.Has(c.recordOf(v.Pod).gang) && !c.isLeaving(v)
	})
	if len(broken) == 0 || len(doomed) == len(t.victims) {
		return t
	}
	for _, victims := range [][]preempt.Candidate{doomed, t.victims} {
		c.undo(ctx, t)
		limit, again := len(t.victims), &transaction{approach: t.approach}
		c.lift(again, victims)
		if t = c.transact(ctx, b, again, chooser, policy); len(t.placed) == b.need && (len(victims) > len(doomed) || len(t.victims) <= limit) {
			return t
		}
	}
	c.undo(ctx, t)
	return nil
}
