// Package cycle is the scheduler's loop. It takes no event and makes no API call:
// the live scheduler, simulations, benchmarks and tests all feed its State, and
// call Next. Each step belongs to a package that owns its state.
package cycle

import (
	"context"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/arbiter"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/backlog"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
	"github.com/stencil-scheduler/stencil/scheduler/internal/publish"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
)

// Options configure a Cycle.
type Options struct {
	state.Options
	Random *rand.Rand
	// Slice is how long an attempt runs before it gives way. With 0 it never does, and dear retries are not paced.
	Slice time.Duration
	// Arbitrates has room shared with other schedulers. Without it, their waiting pods count for nothing.
	Arbitrates bool
	// TrustsHints leaves out the retry that only guards against a missed wake-up.
	TrustsHints bool

	// The rest may be nil.
	Async    Async
	Observer backlog.Observer
	// HasTurn says whether pods may be placed now in a queue that has a cap. If not, State.TurnCame must follow.
	HasTurn func(queue string) bool
	// Statuses is told how gangs, queues and reservations stand.
	Statuses *verdict.Store
}

// Async is the calls that the cycle starts and does not wait for.
type Async interface {
	attempt.Async
	placement.Auditor
	// LookUpOwner reads a pod's controller, and has State.OwnerLookedUp called.
	LookUpOwner(ctx context.Context, namespace string, owner metav1.OwnerReference)
}

// Cycle connects the parts of the core. Only one goroutine may use it.
type Cycle struct {
	State  *state.State
	Placer *placement.Placer

	async     Async
	arbiter   *arbiter.Arbiter
	backlog   *backlog.Backlog
	publisher *publish.Publisher
	outbox    *decision.Outbox
}

// New returns a Cycle that knows of nothing yet. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*Cycle, error) {
	s, err := state.New(ctx, opts.Options)
	if err != nil {
		return nil, err
	}
	rankings := ranking.NewCache(s.Cluster, s.Plugins.Profile, s.Quota, s.Mix, int(*opts.Config.MaxRankings), opts.Random)
	attempts := &attempt.Env{
		Placer: placement.Placer{State: s, Rankings: rankings, Random: opts.Random, Auditor: opts.Async},
		Async:  opts.Async, HasTurn: opts.HasTurn, Slice: opts.Slice,
	}
	if opts.Arbitrates {
		attempts.Arbiter = arbiter.New(s)
	}
	outbox, publisher := &decision.Outbox{}, publish.New(s, opts.Statuses)
	return &Cycle{
		State: s, Placer: &attempts.Placer, async: opts.Async, arbiter: attempts.Arbiter, outbox: outbox, publisher: publisher,
		backlog: backlog.New(backlog.Options{Attempts: attempts, Outbox: outbox, Refused: publisher.Refused, Observer: opts.Observer, TrustsHints: opts.TrustsHints}),
	}, nil
}

// Next does at most one slice of one attempt, and returns a decision if it has
// any. It reports false if there is nothing to do before the next event or the Deadline.
func (c *Cycle) Next(ctx context.Context) (d decision.Decision, worked bool) {
	worked = !c.outbox.Empty() || c.step(ctx)
	d = c.outbox.Take()
	if c.outdated(d) {
		return nil, worked
	}
	return d, worked
}

// outdated reports whether an event has ended a pod's wait while the word of it lay in the outbox.
// The other decisions hold something, which only carrying them out gives back.
func (c *Cycle) outdated(d decision.Decision) bool {
	w, ok := d.(decision.Wait)
	if !ok {
		return false
	}
	p := c.State.Pod(w.Pod.UID)
	return p == nil || !p.State.Unbound()
}

func (c *Cycle) step(ctx context.Context) (worked bool) {
	now := c.State.Clock.Now()

	// 1. Work out what follows from the events, and wake the units that it could help.
	c.CatchUp(ctx, now)
	c.lookUpOwners(ctx)
	c.publisher.Flush(now)

	// 2. Have the gangs that could not be completed start over, and take reserved room back.
	if c.restartGangs(ctx, now) || c.recallBackfilled(ctx, now) {
		return true
	}

	// 3. Take the unit whose turn it is. Without one, tell a waiting pod why it
	// waits, and without that, spend the time on an attempt that is dear.
	turn := c.backlog.Next(ctx, now)
	if turn == nil {
		if c.backlog.ReportNext(now) {
			return true
		}
		turn = c.backlog.NextSpare()
	}
	if turn == nil {
		c.dropIdle(now)
		return false
	}

	// 4. Place the unit, backfill it, preempt for it, or make it wait.
	c.backlog.Run(ctx, turn, now)
	return true
}

// CatchUp settles the state, and decides nothing.
func (c *Cycle) CatchUp(ctx context.Context, now time.Time) {
	for unsettled := true; unsettled; {
		changes := c.State.Settle(ctx, now)
		c.backlog.Apply(ctx, changes, now)
		c.publisher.Apply(changes)
		unsettled = c.arbiter.Apply(changes, now)
	}
	c.Placer.Rankings.IndexNodes()
}

func (c *Cycle) lookUpOwners(ctx context.Context) {
	c.State.LookUpOwners(func(namespace string, owner metav1.OwnerReference) { c.async.LookUpOwner(ctx, namespace, owner) })
}

func (c *Cycle) dropIdle(now time.Time) {
	before := now.Add(-c.State.Config.RankingIdleTime.Duration)
	c.Placer.Rankings.DropIdle(before)
	c.State.Classes.DropIdle(before)
}

// Deadline returns the time at which to call Next though no event has come, or zero.
func (c *Cycle) Deadline() time.Time {
	idle := instant.Earliest(c.Placer.Rankings.IdleSince(), c.State.Classes.IdleSince())
	if !idle.IsZero() {
		idle = idle.Add(c.State.Config.RankingIdleTime.Duration)
	}
	return instant.Earliest(idle, c.State.Deadline(), c.backlog.Deadline(), c.publisher.Deadline(), preemption.NextRestart(c.State), c.State.NextOverstay())
}

// Sizes returns the number of classes and of rankings.
func (c *Cycle) Sizes() (classes, rankings int) {
	return c.State.Classes.Len(), c.Placer.Rankings.Len()
}
