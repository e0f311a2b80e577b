package backlog

import (
	"context"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/pending"
	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

const (
	// maxUnschedulable is the longest that a unit goes untried, in case a hint has missed something.
	maxUnschedulable = 5 * time.Minute

	firstBackoff = time.Second
	maxBackoff   = 10 * time.Second
)

// Turn is an attempt for the unit of one pending group.
type Turn struct {
	attempt.Attempt

	backlog *Backlog
	group   *group
	// first is set unless the attempt is a retry.
	first bool
	// timedOut is set if nothing but the timed retry has brought the attempt about.
	timedOut bool
	// throttled is set if the attempt's time counts toward its namespace's part. spare is set for a slice that nothing else wanted.
	throttled, spare bool
	took             time.Duration
	// overlapped is set if another attempt has held claims during this one.
	overlapped bool
	// missed are the topics that were touched while the attempt was paused, which was after cursor.
	missed pending.Topics
	cursor cluster.Cursor
}

// Next returns the turn of the group that is due, or nil.
func (b *Backlog) Next(ctx context.Context, now time.Time) *Turn {
	b.retryNextHolder()
	for {
		b.throttle.call(now, func(g *group) { b.pending.BackOff(g, now, false) })
		g := b.pending.Next(now, func(g *group) { b.timedOut(g, now) })
		if g == nil {
			return nil
		}
		prefetch.Pod(g.Oldest().Object)
		if !b.putOff(ctx, g, now) {
			return b.turnOf(g, false)
		}
	}
}

// NextSpare returns a turn that only the throttle holds back, for a loop that has nothing else to do. It may be nil.
func (b *Backlog) NextSpare() *Turn {
	if g := b.pending.NextEarly(); g != nil {
		return b.turnOf(g, true)
	}
	return nil
}

func (b *Backlog) timedOut(g *group, now time.Time) {
	if r := g.Wait.refusal; r == nil || !r.WakeAt.IsZero() && !now.Before(r.WakeAt) {
		g.Wait.hint = refusal.Retry
	}
	g.Wait.timedOut = true
}

// putOff sends an active group back if it is too early to try it, or no longer worth it.
func (b *Backlog) putOff(ctx context.Context, g *group, now time.Time) bool {
	w := &g.Wait
	if w.hint == refusal.Contend && w.paused == nil && !w.timedOut && !w.hasUntold && now.Before(w.until) && !w.refusal.StillHopeful(ctx) {
		w.hint, w.place, w.until = refusal.Skip, outOfLine, w.refusal.Deadline(w.until)
		b.pending.MarkUnschedulable(g, w.until)
		return true
	}
	if until := b.notBefore(g); now.Before(until) {
		b.pending.BackOff(g, until, false)
		return true
	}
	until, mayGoEarly := b.throttledUntil(g, now)
	if now.Before(until) {
		b.pending.BackOff(g, until, mayGoEarly)
	}
	return now.Before(until)
}

// throttledUntil lets all but a retry go early, if the loop would otherwise be idle.
func (b *Backlog) throttledUntil(g *group, now time.Time) (until time.Time, mayGoEarly bool) {
	w, namespace := &g.Wait, g.Oldest().Object.Namespace
	switch {
	case b.Attempts.Slice == 0: // Nobody waits for the loop.
		return time.Time{}, false
	case w.paused != nil:
		return b.throttle.until(namespace), w.paused.first
	case !w.tried:
		return b.newcomers.until(namespace), true
	case !w.throttled():
		return time.Time{}, false
	case w.refusal == nil || w.place == called:
		return b.throttle.until(namespace), w.refusal == nil
	case w.place == inLine || b.throttle.join(namespace, g, now):
		return now.Add(maxUnschedulable), false
	default:
		return time.Time{}, false
	}
}

// throttled covers the timed retries too: each is cheap, but thousands may come at once.
func (w *wait) throttled() bool { return w.dear || w.paused != nil || w.timedOut }

func (b *Backlog) notBefore(g *group) (latest time.Time) {
	for p := range g.Pods() {
		if until := b.entryOf(p).notBefore; until.After(latest) {
			latest = until
		}
		if g.Class != nil {
			break
		}
	}
	return latest
}

func (b *Backlog) turnOf(g *group, spare bool) *Turn {
	w := &g.Wait
	if t := w.paused; t != nil && t.Resumable() && b.entryOf(t.Unit.Members[0]).Group() == g {
		t.spare, t.throttled = spare, true
		return t
	}
	b.abandon(g)
	t := b.spare
	b.spare = nil
	if t == nil {
		t = &Turn{Attempt: attempt.Attempt{Unit: &workload.Unit{}}}
	}
	if members := t.Unit.Members[:0]; g.Class == nil {
		t.Unit.Reset(slices.AppendSeq(members, g.Pods()))
	} else {
		t.Unit.Reset(append(members, g.Oldest()))
	}
	history := w.history
	if w.refusal != nil && !w.hasUntold {
		history.Reason, history.Message = w.refusal.Reason, w.refusal.Message
	}
	*t = Turn{
		Attempt: b.Attempts.New(t.Unit, history), backlog: b, group: g, cursor: b.state.Cluster.Now(),
		timedOut: w.timedOut && w.hint == refusal.Skip && !b.shares.moved, throttled: w.throttled(), spare: spare, first: w.refusal == nil,
	}
	b.pending.Subscribe(g, 0)
	w.refusal, w.hint, w.timedOut, w.place = nil, refusal.Skip, false, outOfLine
	return t
}

func (b *Backlog) abandon(g *group) {
	if t := g.Wait.paused; t != nil {
		b.setPaused(g, nil)
		t.Abandon()
	}
}

// Run gives a turn one slice, and acts on its outcome if it has one. The turn is then valid only until the next.
func (b *Backlog) Run(ctx context.Context, t *Turn, now time.Time) {
	g, namespace := t.group, t.Unit.Namespace()
	t.overlapped = t.overlapped || b.overlaps.othersHold(t)
	outcome, status := t.Run(ctx, now, t)
	end := b.state.Clock.Now()
	took := end.Sub(now)
	t.took += took
	failed := status == attempt.Done && outcome.Binds == nil && outcome.Victims == nil
	dear := status != attempt.Done || t.took >= dearSuccess || failed && t.took >= dearFailure
	if (dear || t.throttled) && !t.spare {
		b.throttle.charge(namespace, took, end)
	}
	if dear && !g.Wait.tried && !t.spare {
		b.newcomers.charge(namespace, took, end)
	}
	g.Wait.tried = true
	if status != attempt.Done {
		b.setPaused(g, t)
		b.pending.Subscribe(g, refusal.Everything)
		if status == attempt.Offloaded {
			b.pending.MarkUnschedulable(g, end.Add(maxUnschedulable))
		} else {
			b.pending.BackOff(g, instant.Latest(b.throttle.until(namespace), end.Add(time.Nanosecond)), t.first)
		}
		return
	}
	if failed {
		b.shares.spent += took
	} else if t.timedOut && t.missed == 0 && b.Observer != nil {
		b.Observer.MissedWakeUp()
	}
	b.conclude(ctx, t, outcome, dear, end)
	if outcome.Binds != nil { // A refusal goes on using its unit.
		b.spare = t
	}
}

// TaskEnded implements attempt.Waiter.
func (t *Turn) TaskEnded(took time.Duration) {
	b := t.backlog
	b.throttle.charge(t.Unit.Namespace(), took, b.state.Clock.Now())
	if t.group.Wait.paused == t {
		b.pending.Activate(t.group)
	}
}

func (b *Backlog) conclude(ctx context.Context, t *Turn, o attempt.Outcome, dear bool, now time.Time) {
	g := t.group
	hint := g.Wait.hint
	b.pending.Subscribe(g, 0)
	b.setPaused(g, nil)
	g.Wait.dear, g.Wait.hint = dear, refusal.Skip
	switch {
	case o.Err != nil:
		b.countFailure(v1.PodReasonSchedulerError)
		b.Fail(t.Unit.Members[0], o.Path, o.Err, now)
		b.reportError(t.Unit, o.Err)
	case o.Refusal != nil:
		b.countFailure(o.Refusal.Reason)
		if o.Inconclusive {
			hint = refusal.Retry
			b.entryOf(t.Unit.Members[0]).notBefore = now.Add(firstBackoff)
		}
		b.refuse(t, o, max(hint, b.missedHint(ctx, t, o.Refusal)), now)
	default:
		g.Wait.history = attempt.History{}
		b.reportBinds(t.Unit, o.Binds)
	}
}

// refuse makes a unit's group wait. A pod whose wait is its own leaves the others, who get their turn.
func (b *Backlog) refuse(t *Turn, o attempt.Outcome, hint refusal.Hint, now time.Time) {
	g, r := t.group, o.Refusal
	first := b.entryOf(t.Unit.Members[0])
	held, _ := b.state.Reservations.OfPod(first.Pod)
	if first.scoutOf != nil && held == nil && hint == refusal.Skip && r.Reason != "" && r.Topics&refusal.Claims == 0 && !first.alone {
		b.rejoin(first)
		return
	}
	if g.Class != nil && !first.alone && (held != nil || r.Topics&refusal.Claims != 0 || first.told.nominated != "" || o.Inconclusive) {
		if held != nil {
			g.Wait.history = attempt.History{} // The next in line has to wait for itself before it reserves.
		}
		g = b.isolate(first, now)
		g.Wait.tried, g.Wait.dear = true, t.group.Wait.dear
	}
	w := &g.Wait
	w.refusal, w.history, w.explained, w.until = r, o.History, now, r.Deadline(now.Add(b.maxUntried()))
	w.history.Reason, w.history.Message, w.demands = "", "", r.Demands
	b.pending.MarkUnschedulable(g, w.until)
	b.pending.Subscribe(g, r.Topics)
	b.reportRefusal(g, t.Unit, o)
	if t.overlapped && r.Topics&refusal.Claims != 0 {
		b.noteOverlap(g, t.Unit)
	}
	if hint != refusal.Skip {
		b.hinted(g, hint)
	}
	b.sendScout(g, t.Unit, now)
}

func (b *Backlog) maxUntried() time.Duration {
	if b.TrustsHints {
		return math.MaxInt64
	}
	return maxUnschedulable
}

func (b *Backlog) isolate(e *entry, now time.Time) *group {
	b.retry(e.scoutOf)
	e.alone, e.scoutOf = true, nil
	b.route(e.Pod, now)
	return e.Group()
}

// Fail has a waiting pod sit out an error: alone so that it holds up no other, or else with the gang that cannot do without it.
func (b *Backlog) Fail(p *workload.Pod, path decision.Path, err error, now time.Time) {
	e := b.entryOf(p)
	if e == nil {
		return
	}
	b.BackOff(p, now)
	b.report(e, decision.Wait{Path: path, Reason: v1.PodReasonSchedulerError, Message: err.Error()})
	if g := e.Group(); g != nil {
		g.Wait.hasUntold = true
		b.reportNominations(g, v1.PodReasonSchedulerError, err.Error())
	}
}

// BackOff is Fail for an error that is not worth a word.
func (b *Backlog) BackOff(p *workload.Pod, now time.Time) {
	e := b.entryOf(p)
	if e == nil {
		return
	}
	e.errors++
	e.notBefore = now.Add(min(firstBackoff<<min(e.errors-1, 10), maxBackoff))
	if g := b.isolate(e, now); g != nil {
		b.abandon(g)
		g.Wait.refusal = nil
		b.retry(g)
	}
}
