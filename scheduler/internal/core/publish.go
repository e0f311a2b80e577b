package core

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// publishGap is the least time between two looks at all queues.
const publishGap = 250 * time.Millisecond

// publisher paces the verdicts on queues.
type publisher struct {
	changes uint64 // of the ledger, when it was last published
	last    time.Time
}

func (c *Core) publishTime() time.Time {
	if c.Board == nil || c.publisher.changes == c.ledger.Changes {
		return time.Time{}
	}
	return c.publisher.last.Add(publishGap)
}

func (c *Core) publishQueues(now time.Time) {
	if due := c.publishTime(); due.IsZero() || now.Before(due) {
		return
	}
	c.publisher = publisher{c.ledger.Changes, now}
	for name, v := range c.ledger.Verdicts() {
		if old, ok := c.Board.Queue(name); !ok || !equality.Semantic.DeepEqual(old, v) {
			c.Board.SetQueue(name, v)
		}
	}
}

// publishGang keeps the board current. The status controller decides what is worth a write.
func (c *Core) publishGang(g *gangState) {
	if c.Board == nil {
		return
	}
	if len(g.members) == 0 || g.group == nil {
		if g.published != (verdict.Gang{}) {
			g.published = verdict.Gang{}
			c.Board.DropGang(g.key)
		}
		return
	}
	if v, known := c.verdictOn(g); known && v != g.published {
		g.published = v
		c.Board.SetGang(g.key, v)
	}
}

// verdictOn reports false while a gang is between two states.
func (c *Core) verdictOn(g *gangState) (verdict.Gang, bool) {
	scheduled := verdict.Gang{
		Phase: v1alpha1.PodGroupRunning, Scheduled: true, Reason: v1alpha1.ReasonScheduled,
		Message: fmt.Sprintf("the minimum of %d pods was scheduled", g.group.MinMember),
	}
	over := g.holding()+g.count[waiting]+g.count[gated] == 0
	switch {
	case over && g.count[succeeded] >= g.group.MinMember:
		scheduled.Phase = v1alpha1.PodGroupSucceeded
		return scheduled, true
	case over && g.count[failed] > 0:
		scheduled.Phase = v1alpha1.PodGroupFailed
		return scheduled, true
	case over:
		// Deleting some of its finished members does not set an ended gang running again.
		return verdict.Gang{}, false
	case g.started:
		return scheduled, true
	case g.count[waiting] < g.need():
		pending := verdict.Gang{Phase: v1alpha1.PodGroupPending, Reason: v1alpha1.ReasonGangIncomplete, Message: g.incomplete()}
		if line := c.queue.Line(g.lineKey()); line != nil && line.Asleep() && line.Block.ByQueue {
			pending.Reason, pending.Message = line.Block.Reason, line.Block.Message
		}
		return pending, true
	}
	line := c.queue.Line(g.lineKey())
	if line == nil || !line.Asleep() || line.Block.Reason == "" {
		return verdict.Gang{}, false
	}
	return verdict.Gang{Phase: v1alpha1.PodGroupPending, Reason: line.Block.Reason, Message: line.Block.Message}, true
}
