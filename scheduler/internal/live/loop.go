// Package live connects the core to a cluster. One goroutine feeds the core
// events and hands its decisions to others, and never waits for the API server.
package live

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cycle"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
	"github.com/stencil-scheduler/stencil/scheduler/internal/record"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
)

// slice is how long an attempt runs before it gives way. The step in hand may take it somewhat longer.
const slice = 40 * time.Millisecond

// Options configure a Loop.
type Options struct {
	Name, Host string
	// Config has its defaults set.
	Config    configv1alpha1.Scheduler
	Client    kubernetes.Interface
	Metadata  metadata.Interface
	Informers *informers.Factory
	// Statuses takes how gangs, queues and reservations stand.
	Statuses *verdict.Store
	// Gangs and Records may be nil.
	Gangs   *gang.Source
	Records *record.Records
	// Sharing is nil if the scheduler has the cluster to itself.
	Sharing *Sharing
	Lease   fence.Guard
	Random  *rand.Rand
	Metrics *metrics.Metrics
}

// Loop is the running scheduler.
type Loop struct {
	Options

	cycle  *cycle.Cycle
	inbox  *inbox
	synced []cache.InformerSynced
	ready  atomic.Bool
	// leading is set during a term, and arbitrating while reviews are known to come.
	leading, arbitrating atomic.Bool
	pods                 corelisters.PodLister
	watchdog             watchdog
	locks                *nodelock.Locks
	async                *asyncCalls
	sharer               *sharer

	elected chan election
	// term is nil on a standby. Only the loop's goroutine uses it.
	term *term
}

// election asks the loop to lead until ctx ends, and to close done when it has stepped down.
type election struct {
	ctx  context.Context
	done chan struct{}
}

// New sets up a Loop and its event handlers. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*Loop, error) {
	l := &Loop{Options: opts, inbox: newInbox(), elected: make(chan election), pods: opts.Informers.Core().V1().Pods().Lister()}
	l.async = &asyncCalls{loop: l}
	var err error
	l.cycle, err = cycle.New(ctx, cycle.Options{
		Options: state.Options{Name: opts.Name, Config: opts.Config, Clock: opts.Lease.Clock, Informers: opts.Informers, Client: opts.Client},
		Random:  opts.Random, Slice: slice, Arbitrates: true, Async: l.async, Observer: opts.Metrics, HasTurn: l.hasTurn, Statuses: opts.Statuses,
	})
	if err != nil {
		return nil, err
	}
	l.locks = nodelock.New(nodelock.Options{
		Client: opts.Client.CoreV1().Nodes(), Nodes: opts.Informers.Core().V1().Nodes().Lister(), Lease: opts.Lease, Metrics: opts.Metrics,
		Random: rand.New(rand.NewPCG(opts.Random.Uint64(), opts.Random.Uint64())), Timeout: opts.Config.GPULockTimeout.Duration,
	})
	l.share()
	return l, l.watch()
}

// NeedLeaderElection is false so that a standby follows the cluster too.
func (l *Loop) NeedLeaderElection() bool { return false }

// Ready fails until the core knows the whole cluster.
func (l *Loop) Ready(*http.Request) error {
	if !l.ready.Load() {
		return errors.New("the scheduler's caches are not in sync")
	}
	return nil
}

// Healthy fails while the loop is stuck.
func (l *Loop) Healthy(*http.Request) error { return l.watchdog.check() }

// Start follows the cluster until ctx ends, and schedules during each call of Lead.
//
// The core is only ever given this ctx, and never a term's: a plugin that was
// cut short could leave a wrong verdict in a cache that the next term uses.
func (l *Loop) Start(ctx context.Context) error {
	l.async.running.Go(func() { l.watchdog.run(ctx, l.Lease.Clock) })
	defer l.async.running.Wait()
	defer l.sharer.wait()
	if !cache.WaitForCacheSync(ctx.Done(), l.synced...) {
		return nil
	}
	l.takeInbox(ctx)
	l.ready.Store(true)
	for {
		e, ok := standBy(ctx, l, l.elected, ctx.Done())
		if !ok {
			return nil
		}
		l.serve(ctx, l.startTerm(e.ctx))
		close(e.done)
	}
}

// Lead schedules for one term, which lasts until ctx ends. It returns once the
// term's open requests have ended and the loop is a standby again.
func (l *Loop) Lead(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case l.elected <- election{ctx, done}:
		<-done
	case <-ctx.Done():
	}
	return nil
}

// serve takes the loop through a term.
func (l *Loop) serve(ctx context.Context, t *term) {
	defer context.AfterFunc(ctx, t.end)()
	l.term = t
	l.cycle.State.SetGivesWay(true)
	l.arbitrating.Store(false)
	l.leading.Store(true)
	if l.passBarrier(ctx, t) {
		klog.FromContext(ctx).Info("Scheduling", "schedulerName", l.Name)
		l.sharer.takeOver(t.ctx)
		l.cycle.State.RestoreUsage(l.Gangs.QueueStatuses())
		l.cycle.TakeOver(ctx, l.Records.List())
		t.writers.Go(func() { l.Records.Keep(t.ctx, l.Statuses) })
		l.schedule(ctx, t)
	}

	l.leading.Store(false)
	l.watchdog.idle()
	t.drain()
	l.sharer.stepDown()
	l.term = nil
	if ctx.Err() != nil {
		return
	}
	l.takeInbox(ctx)
	l.cycle.StepDown(ctx)
	l.Statuses.Clear()
}

func (l *Loop) schedule(ctx context.Context, t *term) {
	timer := l.Lease.Clock.NewTimer(0)
	defer timer.Stop()
	for t.ctx.Err() == nil {
		if pause, timed := l.decide(ctx, t); timed {
			timer.Reset(pause)
		} else {
			timer.Stop()
		}
		l.Metrics.SetSizes(l.cycle.Sizes())
		l.noteArbitration(ctx)
		l.wait(t, timer.C())
	}
}

// decide works until it has to wait, and says if only for a time.
func (l *Loop) decide(ctx context.Context, t *term) (pause time.Duration, timed bool) {
	clock := l.Lease.Clock
	for t.ctx.Err() == nil {
		l.takeInbox(ctx)
		if !l.Lease.Held() {
			return fence.RecheckInterval, true
		}
		if !l.sharer.attend(t.ctx) {
			return 0, false
		}
		if t.binds.Full() {
			t.statuses.Yield(true)
			return 0, false
		}
		began := clock.Now()
		d, worked := l.cycle.Next(ctx)
		if !worked {
			t.statuses.Yield(t.evictor.Backlogged())
			deadline := l.cycle.Deadline()
			return deadline.Sub(clock.Now()), !deadline.IsZero()
		}
		l.Metrics.DecisionSeconds.Observe(clock.Since(began).Seconds())
		l.Metrics.Decided(d)
		t.carryOut(d)
	}
	return 0, false
}

// takeInbox does the work that has come in. Each task is a step for the
// watchdog, and so is whatever the loop does next.
func (l *Loop) takeInbox(ctx context.Context) {
	l.inbox.each(func(run task) {
		l.watchdog.step()
		run(ctx)
	})
	l.watchdog.step()
}

// wait returns when there is news, the timer fires or the term ends.
func (l *Loop) wait(t *term, timer <-chan time.Time) {
	l.watchdog.idle()
	select {
	case <-l.inbox.signal:
	case <-timer:
	case <-t.ctx.Done():
	}
}
