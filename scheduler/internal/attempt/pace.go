package attempt

import (
	"context"
	"iter"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
)

// Status says how an attempt stands after Run.
type Status uint8

const (
	// Done has its Outcome.
	Done Status = iota
	// Paused has given way, and is to be run again.
	Paused
	// Offloaded waits for a task off the loop.
	Offloaded
)

// unwind is the panic that takes an attempt out of a search that is not to go on.
type unwind struct{}

// pace is a placement.Pace. Nearly all attempts end within their first slice, so
// they run as plain calls. One that does not is begun again as a coroutine, which can pause.
type pace struct {
	env      *Env
	deadline time.Time
	overran  bool

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	// task is to run off the loop. cancel is set while it does.
	task   func(context.Context)
	cancel context.CancelFunc
	// taskErr is set if a task has panicked.
	taskErr error
}

func (p *pace) Due() bool { return p.env.Slice > 0 && p.env.State.Clock.Now().After(p.deadline) }

func (p *pace) Renew() { p.deadline = p.env.State.Clock.Now().Add(p.env.Slice) }

func (p *pace) CanOffload() bool { return p.env.Slice > 0 && p.env.Async != nil }

func (p *pace) GiveWay(task func(context.Context)) {
	p.task = task
	if p.yield == nil || !p.yield(struct{}{}) {
		p.task = nil
		panic(unwind{})
	}
}

// Waiter is told, on the loop, that an Offloaded attempt can go on.
type Waiter interface{ TaskEnded(took time.Duration) }

// Run gives the attempt one slice. The Binds of its outcome are valid until another attempt runs.
func (a *Attempt) Run(ctx context.Context, now time.Time, waiter Waiter) (Outcome, Status) {
	a.deadline = now.Add(a.Slice)
	switch {
	case a.cancel != nil:
		return Outcome{}, Offloaded
	case a.taskErr != nil:
		a.Abandon()
		return a.faulted(a.taskErr), Done
	case !a.overran:
		history := a.history
		a.began = now
		if !a.guarded(ctx) {
			a.history, a.overran = history, true // It would otherwise skip the very search that it has not finished.
			return Outcome{}, Paused
		}
		return a.outcome, Done
	case a.resume == nil:
		a.resume, a.stop = iter.Pull(func(yield func(struct{}) bool) {
			a.yield = yield
			a.guarded(ctx)
		})
	}
	if _, paused := a.resume(); !paused {
		return a.outcome, Done
	}
	if a.task == nil {
		return Outcome{}, Paused
	}
	a.offload(ctx, waiter)
	return Outcome{}, Offloaded
}

func (a *Attempt) offload(ctx context.Context, waiter Waiter) {
	ctx, a.cancel = context.WithCancel(ctx)
	task := a.task
	a.task = nil
	var err error
	a.Async.Offload(ctx, a.Unit.Namespace(), func(ctx context.Context) {
		err = fault.Catch(ctx, func() { task(ctx) })
	}, func(took time.Duration) {
		a.cancel()
		a.cancel, a.taskErr = nil, err
		waiter.TaskEnded(took)
	})
}

// guarded decides, and reports false if the attempt was unwound. A panic becomes the unit's error.
func (a *Attempt) guarded(ctx context.Context) (finished bool) {
	defer func() {
		value := recover()
		if _, unwound := value.(unwind); value == nil || unwound {
			return
		}
		a.outcome, finished = a.faulted(fault.Of(ctx, value)), true
	}()
	a.outcome = a.decide(ctx)
	return true
}

// faulted ends an attempt that has panicked. The unit keeps no room, since it may never get past the fault.
func (a *Attempt) faulted(err error) Outcome {
	// The fault may have left a ranking half updated.
	for _, set := range a.Unit.Sets {
		a.Rankings.Discard(set.Class)
	}
	a.releaseOwn()
	return Outcome{Err: err, Path: decision.Scan}
}

// Resumable reports whether a paused attempt is still about the unit as it is now, and nothing bars that.
func (a *Attempt) Resumable() bool { return a.Unit.Current() && a.queueGate() == nil }

// Abandon ends an attempt that is not Done, and gives back what it has reserved.
func (a *Attempt) Abandon() {
	if a.cancel != nil {
		a.cancel()
	}
	if a.stop != nil {
		a.stop()
	}
}
