package backlog

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// wait is what is remembered of a pending group.
type wait struct {
	// refusal is the last attempt's, until the next begins.
	refusal *refusal.Refusal
	history attempt.History
	// demands are those of the last refusal.
	demands map[*class.Class]resources.Demand
	// explained is when the refusal's message was worked out, and until when the group is tried regardless.
	explained, until time.Time
	// stay is the shortest that a reservation has refused, as of explained.
	stay workload.Stay
	// hasUntold is set if a pod may not have heard the refusal's reason.
	hasUntold bool
	// toldReason is the last reason that was queued for all of the pods.
	toldReason string
	// hint is the strongest since the refusal. timedOut is set if the group has been activated without any.
	hint     refusal.Hint
	timedOut bool
	// tried is set from the first attempt on, and dear if the last one took long.
	tried, dear bool
	place       place

	// paused is an attempt that has given way.
	paused *Turn
}

// retry has a group tried again, whatever its refusal says. It may be nil, or gone.
func (b *Backlog) retry(g *group) {
	if g != nil && g.Len() > 0 {
		b.hinted(g, refusal.Retry)
	}
}

func (b *Backlog) hinted(g *group, hint refusal.Hint) {
	g.Wait.hint = max(g.Wait.hint, hint)
	if g.Wait.paused != nil {
		return // The hint is kept for the attempt's end.
	}
	if hint == refusal.Retry {
		b.pending.Subscribe(g, 0)
	}
	b.pending.Activate(g)
}

// wake activates the groups that changes could help.
func (b *Backlog) wake(ctx context.Context, changes state.Changes, now time.Time) {
	if b.pending.Subscribed(refusal.Everything) == 0 {
		b.shares.moved = false
		return
	}
	news := refusal.NewsOf(b.state, changes)
	b.shares.moved = b.shares.moved || news.SharesMoved
	reviews := b.shares.moved && !now.Before(b.shares.due())
	if reviews {
		news.Topics |= refusal.Shares
	}
	for g := range b.pending.Subscribers(news.Topics) {
		if turn := g.Wait.paused; turn != nil {
			turn.missed |= news.Topics
		} else if hint := hintFor(ctx, g.Wait.refusal, &news); hint != refusal.Skip {
			b.hinted(g, hint)
		}
	}
	if reviews {
		b.shares = review{last: now, spent: b.state.Clock.Since(now)}
	}
}

// missedHint judges a new refusal by what happened while its attempt was paused.
func (b *Backlog) missedHint(ctx context.Context, t *Turn, r *refusal.Refusal) refusal.Hint {
	if t.missed == 0 {
		return refusal.Skip
	}
	b.shares.moved = b.shares.moved || t.missed&refusal.Shares != 0
	logged, complete := b.state.Cluster.Since(t.cursor)
	if t.missed&r.Topics&^(refusal.Logged|refusal.Shares) != 0 || !complete {
		return refusal.Retry
	}
	news := refusal.NewsOf(b.state, state.Changes{Cluster: logged})
	return hintFor(ctx, r, &news)
}

// hintFor answers a panic with Retry, so that the attempt meets the fault and reports it.
func hintFor(ctx context.Context, r *refusal.Refusal, news *refusal.News) (hint refusal.Hint) {
	if fault.Catch(ctx, func() { hint = r.Hint(ctx, news) }) != nil {
		return refusal.Retry
	}
	return hint
}

const (
	// restFactor keeps the reviews of shares, and the failed attempts between two, to a fiftieth of the loop's time.
	restFactor = 50
	maxRest    = time.Minute
)

// review paces work that nearly every placement calls for, such as the topic Shares.
type review struct {
	moved bool
	last  time.Time
	spent time.Duration
}

func (r *review) due() time.Time { return r.last.Add(min(restFactor*r.spent, maxRest)) }
