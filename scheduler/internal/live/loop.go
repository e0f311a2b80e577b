// Package live connects the core to a cluster. One goroutine feeds the core
// events and hands its decisions to others, and never waits for the API server.
package live

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/bind"
	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/evict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

// drainTime is how long open requests get to finish at shutdown.
const drainTime = 1500 * time.Millisecond

// Options configure a Loop.
type Options struct {
	Name, Host string
	// Config has its defaults set.
	Config    configv1alpha1.Scheduler
	Client    kubernetes.Interface
	Metadata  metadata.Interface
	Informers *informers.Factory
	// Gangs and Board may be nil.
	Gangs *gang.Source
	Board *verdict.Board
	// Sharing is nil if the scheduler has the cluster to itself.
	Sharing *Sharing
	// Elected is closed when this process leads.
	Elected <-chan struct{}
	Lease   fence.Guard
	Random  *rand.Rand
	Metrics *metrics.Metrics
}

// Loop is the running scheduler.
type Loop struct {
	Options

	core   *core.Core
	inbox  *inbox
	synced []cache.InformerSynced
	ready  atomic.Bool

	binds    *bind.Pool
	locks    *nodelock.Locks
	evictor  *evict.Evictor
	events   *report.Events
	statuses *report.Statuses
	errands  *errands
	sharer   *sharer
}

// New sets up a Loop and its event handlers. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*Loop, error) {
	l := &Loop{Options: opts, inbox: newInbox()}
	l.errands = &errands{loop: l}
	var err error
	l.core, err = core.New(ctx, core.Options{
		Name: opts.Name, Config: opts.Config, Clock: opts.Lease.Clock, Random: opts.Random,
		Informers: opts.Informers, Client: opts.Client, Errands: l.errands,
		Board: opts.Board, CountWaiting: opts.Metrics.CountWaiting,
	})
	if err != nil {
		return nil, err
	}
	l.events = report.NewEvents(report.EventOptions{
		Client: opts.Client, Clock: opts.Lease.Clock, Metrics: opts.Metrics,
		Controller: opts.Name, Instance: opts.Name + "-" + opts.Host, PerSecond: int(*opts.Config.PodEventsPerSecond),
	})
	l.statuses = report.NewStatuses(report.StatusOptions{
		Client: opts.Client, Lease: opts.Lease, Metrics: opts.Metrics, Events: l.events,
		Pods: opts.Informers.Core().V1().Pods().Lister(), PerSecond: int(*opts.Config.StatusWritesPerSecond),
	})
	l.locks = nodelock.New(nodelock.Options{
		Client: opts.Client.CoreV1().Nodes(), Nodes: opts.Informers.Core().V1().Nodes().Lister(), Lease: opts.Lease, Metrics: opts.Metrics,
		Random: rand.New(rand.NewPCG(opts.Random.Uint64(), opts.Random.Uint64())), Timeout: opts.Config.GPULockTimeout.Duration,
	})
	l.binds = bind.NewPool(bind.Options{
		Client: opts.Client, Lease: opts.Lease, Metrics: opts.Metrics,
		Locks: l.locks, Pods: opts.Informers.Core().V1().Pods().Lister(),
		Size: int(*opts.Config.MaxBindsInFlight), Done: l.bindDone, HasRoom: l.inbox.wake,
		Slow: func(d core.Decision) { l.inbox.put(func(context.Context) { l.core.ClaimsSlow(d) }) },
	})
	l.evictor = evict.New(evict.Options{Client: opts.Client, Lease: opts.Lease, Metrics: opts.Metrics, Events: l.events})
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

// Start schedules until ctx ends, and then lets the open requests finish.
func (l *Loop) Start(ctx context.Context) error {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var writers sync.WaitGroup
	writers.Go(func() { l.binds.Run(writing) })
	writers.Go(func() { l.events.Run(writing) })
	writers.Go(func() { l.statuses.Run(ctx) })
	defer writers.Wait()
	defer stopWriting()

	if cache.WaitForCacheSync(ctx.Done(), l.synced...) {
		l.inbox.run(ctx)
		l.ready.Store(true)
		l.standBy(ctx)
		l.lead(ctx)
	}

	impatience := time.AfterFunc(drainTime, stopWriting)
	defer impatience.Stop()
	l.binds.Drain()
	l.errands.running.Wait()
	l.sharer.wait()
	return nil
}

func (l *Loop) lead(ctx context.Context) {
	l.sharer.takeOver(ctx)
	timer := l.Lease.Clock.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		if pause, timed := l.decide(ctx); timed {
			timer.Reset(pause)
		} else {
			timer.Stop()
		}
		l.Metrics.SetSizes(l.core.Sizes())
		select {
		case <-l.inbox.signal:
		case <-timer.C():
		case <-ctx.Done():
		}
	}
}

// decide works until it has to wait, and says if only for a time.
func (l *Loop) decide(ctx context.Context) (pause time.Duration, timed bool) {
	clock := l.Lease.Clock
	for ctx.Err() == nil {
		l.inbox.run(ctx)
		if !l.Lease.Held() {
			return fence.RecheckInterval, true
		}
		if !l.sharer.attend(ctx) {
			return 0, false
		}
		if l.binds.Full() {
			l.statuses.Yield(true)
			return 0, false
		}
		began := clock.Now()
		d, ok := l.core.Next(ctx)
		if !ok {
			l.statuses.Yield(l.evictor.Backlogged())
			deadline := l.core.Deadline()
			return deadline.Sub(clock.Now()), !deadline.IsZero()
		}
		l.Metrics.DecisionSeconds.Observe(clock.Since(began).Seconds())
		l.Metrics.Decided(&d)
		l.carryOut(ctx, d)
	}
	return 0, false
}

func (l *Loop) carryOut(ctx context.Context, d core.Decision) {
	if log := klog.FromContext(ctx).V(2); log.Enabled() {
		log.Info("Decided", "pod", klog.KObj(d.Pod), "node", d.Node, "path", d.Path, "reason", d.Reason, "message", d.Message)
	}
	if d.Node != "" {
		l.statuses.Forget(d.Pod.UID)
		l.binds.Bind(ctx, d)
		return
	}
	if d.Reason == v1.PodReasonSchedulerError {
		klog.FromContext(ctx).Error(nil, "Could not schedule a pod; will retry", "pod", klog.KObj(d.Pod), "cause", d.Message)
	}
	if d.Reason != core.ReasonGangTimeout {
		l.statuses.Set(&d)
	}
	if len(d.Victims) > 0 {
		l.errands.evict(ctx, d)
	}
}

func (l *Loop) bindDone(d core.Decision, err error) {
	if err == nil {
		l.events.Scheduled(d.Pod, d.Node)
		return
	}
	l.inbox.put(func(ctx context.Context) {
		klog.FromContext(ctx).V(1).Info("Could not bind", "pod", klog.KObj(d.Pod), "err", err)
		// The core shuns the node until its lock changes, so that change must be yet to come.
		if timeout, ok := errors.AsType[*nodelock.TimeoutError](err); ok && l.locks.Stuck(timeout) {
			l.core.LockTimedOut(ctx, d)
		} else {
			l.core.BindFailed(ctx, d, err)
		}
	})
}
