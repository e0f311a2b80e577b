package cycle

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
)

func (c *Cycle) restartGangs(ctx context.Context, now time.Time) bool {
	restarts := preemption.Restarts(c.State, now)
	for _, r := range restarts {
		if members := c.State.RestartGang(ctx, r.Gang, r.Members); len(members) > 0 {
			c.outbox.Add(decision.Restart{Of: attempt.WorkloadOf(c.State, &c.State.PodOf(r.Members[0]).Pod), Members: members, Message: r.Message})
		}
	}
	return len(restarts) > 0
}

// recallBackfilled decides about each pod by itself, so that one whose deletion is refused shields no other.
func (c *Cycle) recallBackfilled(ctx context.Context, now time.Time) bool {
	overstays := c.State.Overstays(now)
	for _, o := range overstays {
		d := decision.Recall{
			Victim: attempt.VictimOf(c.State, o.Pod, verdict.ByBackfill),
			// With no grace period at all, the pod would be forgotten while its containers still run.
			MaxGrace: max(o.GoneBy.Sub(now).Round(time.Second), time.Second),
			Message:  "it used reserved room, and had to be gone by " + o.GoneBy.UTC().Format(time.RFC3339) + ", as its deadline stood when it was bound",
		}
		if o.RecalledFor != "" {
			d.Message = "it is preemptible, and used room that is reserved for " + o.RecalledFor + ", which is due"
		}
		c.State.MarkVictims(ctx, []*cluster.Pod{o.Placed})
		c.outbox.Add(d)
	}
	return len(overstays) > 0
}
