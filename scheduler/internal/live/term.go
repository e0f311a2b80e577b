package live

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/scheduler/internal/bind"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/evict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

// drainTime is how long open requests get to finish at the end of a term. If
// the Lease is lost, the fence lets no new one begin in that time.
const drainTime = 1500 * time.Millisecond

// term is one spell as the leader. It owns all that writes, so nothing that
// was decided in it can be written in a later one.
type term struct {
	loop *Loop
	// ctx ends with the term, and writing at most drainTime later.
	ctx, writing     context.Context
	end, stopWriting context.CancelFunc

	binds    *bind.Pool
	evictor  *evict.Evictor
	events   *report.Events
	statuses *report.Statuses
	// calls are the evictions and other single jobs, and writers the goroutines of the above.
	calls, writers sync.WaitGroup
}

// startTerm starts the writers of a term that lasts until ctx ends.
func (l *Loop) startTerm(ctx context.Context) *term {
	t := &term{loop: l}
	t.ctx, t.end = context.WithCancel(ctx)
	t.writing, t.stopWriting = context.WithCancel(context.WithoutCancel(ctx))
	// This does not depend on the loop, which may be stuck.
	context.AfterFunc(t.ctx, func() {
		_ = l.Lease.Sleep(t.writing, drainTime) // It is cut short if the drain is done.
		t.stopWriting()
	})

	t.events = report.NewEvents(report.EventOptions{
		Client: l.Client, Clock: l.Lease.Clock, Metrics: l.Metrics,
		Controller: l.Name, Instance: l.Name + "-" + l.Host, PerSecond: int(*l.Config.PodEventsPerSecond),
	})
	t.statuses = report.NewStatuses(report.StatusOptions{
		Client: l.Client, Lease: l.Lease, Metrics: l.Metrics, Events: t.events,
		Pods: l.pods, PerSecond: int(*l.Config.StatusWritesPerSecond),
	})
	t.evictor = evict.New(evict.Options{Client: l.Client, Lease: l.Lease, Metrics: l.Metrics, Events: t.events})
	t.binds = bind.NewPool(bind.Options{
		Client: l.Client, Lease: l.Lease, Metrics: l.Metrics, Locks: l.locks, Pods: l.pods,
		Size: int(*l.Config.MaxBindsInFlight), Done: t.bindDone, HasRoom: l.inbox.wake,
		Slow: func(d decision.Bind) { l.inbox.put(func(context.Context) { l.cycle.ClaimsSlow(d) }) },
	})
	t.writers.Go(func() { t.binds.Run(t.writing) })
	t.writers.Go(func() { t.events.Run(t.writing) })
	t.writers.Go(func() { t.statuses.Run(t.ctx) })
	return t
}

// drain returns once an ended term writes nothing more, and its outcomes are in the inbox.
func (t *term) drain() {
	t.binds.Close()
	t.calls.Wait()
	t.stopWriting()
	t.writers.Wait()
}

func (t *term) carryOut(d decision.Decision) {
	l := t.loop
	switch d := d.(type) {
	case decision.Bind:
		if log := klog.FromContext(t.ctx).V(2); log.Enabled() {
			log.Info("Decided", "pod", klog.KObj(d.Pod), "node", d.Node, "path", d.Path)
		}
		t.statuses.Forget(d.Pod.UID)
		t.binds.Bind(t.ctx, d)
	case decision.Provision:
		t.binds.Provision(t.ctx, d, func(err error) {
			l.inbox.put(func(ctx context.Context) { l.cycle.Provisioned(ctx, d, err) })
		})
	case decision.Wait:
		t.report(d)
	case decision.Evict:
		t.report(d.Wait)
		t.evict(d.Pod, func() *evict.Error { return t.evictor.Preempt(t.writing, d) })
	case decision.Restart:
		t.evict(nil, func() *evict.Error { return t.evictor.Restart(t.writing, d) })
	case decision.Recall:
		t.evict(nil, func() *evict.Error { return t.evictor.Recall(t.writing, d) })
	}
}

func (t *term) report(d decision.Wait) {
	log := klog.FromContext(t.ctx)
	if log := log.V(2); log.Enabled() {
		log.Info("Decided", "pod", klog.KObj(d.Pod), "path", d.Path, "reason", d.Reason, "message", d.Message)
	}
	if d.Reason == v1.PodReasonSchedulerError {
		log.Error(nil, "Could not schedule a pod; will retry", "pod", klog.KObj(d.Pod), "cause", d.Message)
	}
	t.statuses.Set(d)
}

// evict runs the evictions for a preemptor, or with nil for none.
func (t *term) evict(preemptor *v1.Pod, run func() *evict.Error) {
	l := t.loop
	t.calls.Go(func() {
		defer l.inbox.wake() // Statuses may have yielded to it.
		if err := run(); err != nil && t.ctx.Err() == nil {
			klog.FromContext(t.ctx).Error(err, "Could not preempt", "for", klog.KObj(preemptor), "notEvicted", len(err.NotEvicted), "refused", klog.KObjSlice(err.Refused))
			l.inbox.put(func(ctx context.Context) { l.cycle.EvictionFailed(ctx, preemptor, err.NotEvicted, err.Refused, err) })
		}
	})
}

func (t *term) bindDone(d decision.Bind, err error) {
	l := t.loop
	if err == nil {
		t.events.Scheduled(d.Pod, d.Node)
		return
	}
	l.inbox.put(func(ctx context.Context) {
		if doubt, ok := errors.AsType[*bind.DoubtError](err); ok {
			l.settle(ctx, d, doubt)
		} else {
			l.bindFailed(ctx, d, err)
		}
	})
}

// settle keeps the room of a Binding that may yet land, though its term is over.
// The next term's barrier shows only those that have landed already.
func (l *Loop) settle(ctx context.Context, d decision.Bind, doubt *bind.DoubtError) {
	l.async.running.Go(func() {
		if doubt.Failed(ctx) {
			l.inbox.put(func(ctx context.Context) { l.bindFailed(ctx, d, doubt) })
		}
	})
}

func (l *Loop) bindFailed(ctx context.Context, d decision.Bind, err error) {
	klog.FromContext(ctx).V(1).Info("Could not bind", "pod", klog.KObj(d.Pod), "err", err)
	// The core avoids the node until its lock changes, so that change must be yet to come.
	if timeout, ok := errors.AsType[*nodelock.TimeoutError](err); ok && l.locks.Stuck(timeout) {
		l.cycle.LockTimedOut(ctx, d)
	} else {
		l.cycle.BindFailed(ctx, d, err)
	}
}
