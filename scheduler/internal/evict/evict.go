// Package evict deletes the victims of a preemption, off the scheduling loop.
package evict

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

const (
	// maxInFlight bounds the victims that are being evicted at once.
	maxInFlight = 16
	// A plan that is partly carried out is tried again after pauses that double, for some 15 seconds.
	firstRetry = time.Second
	lastRetry  = 8 * time.Second
)

// Options configure an Evictor.
type Options struct {
	Client  kubernetes.Interface
	Lease   fence.Guard
	Events  *report.Events
	Metrics *metrics.Metrics
}

// Evictor evicts as kube-scheduler does: it marks the pod and deletes it.
// It bypasses disruption budgets, which the choice of victims has weighed already.
type Evictor struct {
	Options

	slots *semaphore.Weighted
	// open counts the victims that have a slot or wait for one.
	open atomic.Int32
}

// New returns an Evictor.
func New(opts Options) *Evictor {
	return &Evictor{Options: opts, slots: semaphore.NewWeighted(maxInFlight)}
}

// Backlogged reports whether victims wait for their turn.
func (e *Evictor) Backlogged() bool { return e.open.Load() > maxInFlight }

// Preempt returns nil once all of a decision's victims are on their way out.
func (e *Evictor) Preempt(ctx context.Context, d decision.Evict) *Error {
	victims := map[*v1.Pod]decision.Victim{}
	for _, v := range d.Victims {
		victims[v.Pod] = v
	}
	return e.evictAll(ctx, d.Pods(), cause{
		message: func(pod *v1.Pod) string {
			if victims[pod].Rule == verdict.ByPriority {
				return d.Pod.Spec.SchedulerName + ": preempting to accommodate a higher priority pod"
			}
			if to := victims[pod].To; to != "" {
				return d.Pod.Spec.SchedulerName + ": moving to node " + to + " to make room for waiting work"
			}
			return d.Pod.Spec.SchedulerName + ": preempting to accommodate another queue or gang"
		},
		grace: func(pod *v1.Pod) *int64 {
			if rule := victims[pod].Rule; rule != verdict.ByGuarantee && rule != verdict.ByDefragment {
				return nil
			}
			return graceWithin(pod, d.MaxGrace)
		},
		report: func(pod *v1.Pod) {
			v, node := victims[pod], cmp.Or(pod.Spec.NodeName, d.Nominated)
			if v.Again {
				return
			}
			e.note(ctx, v, "node", node, "for", d.For.Name, "forQueue", d.For.Queue)
			e.Events.Preempted(ctx, pod, d.Pod, fmt.Sprintf("Preempted by %s on node %s, by the rule %s. The pod belonged to %s", d.For, node, v.Rule, v.Of))
		},
	})
}

// Restart returns nil once all of a decision's members are on their way out.
func (e *Evictor) Restart(ctx context.Context, d decision.Restart) *Error {
	return e.evictAll(ctx, d.Members, cause{
		message: func(member *v1.Pod) string { return member.Spec.SchedulerName + ": " + d.Message },
		grace:   func(*v1.Pod) *int64 { return nil },
		report: func(member *v1.Pod) {
			e.note(ctx, decision.Victim{Pod: member, Of: d.Of, Rule: verdict.ByGangTimeout}, "node", member.Spec.NodeName)
			e.Events.StartedOver(ctx, member, fmt.Sprintf("Evicted by the rule %s from %s: %s", verdict.ByGangTimeout, d.Of, d.Message))
		},
	})
}

// Recall returns nil once a decision's pod is on its way out.
func (e *Evictor) Recall(ctx context.Context, d decision.Recall) *Error {
	return e.evictAll(ctx, []*v1.Pod{d.Pod}, cause{
		message: func(pod *v1.Pod) string { return pod.Spec.SchedulerName + ": " + d.Message },
		grace:   func(pod *v1.Pod) *int64 { return graceWithin(pod, d.MaxGrace) },
		report: func(pod *v1.Pod) {
			if !d.Again {
				e.note(ctx, d.Victim, "node", pod.Spec.NodeName)
				e.Events.Recalled(ctx, pod, fmt.Sprintf("Evicted by the rule %s from %s: %s", d.Rule, d.Of, d.Message))
			}
		},
	})
}

// graceWithin returns nil unless a pod's own grace period is longer than a limit.
func graceWithin(pod *v1.Pod, limit time.Duration) *int64 {
	if seconds := int64(limit.Seconds()); ptr.Deref(cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds), 0) > seconds {
		return &seconds
	}
	return nil
}

func (e *Evictor) note(ctx context.Context, v decision.Victim, more ...any) {
	e.Metrics.Evicted(v)
	klog.FromContext(ctx).WithValues("pod", klog.KObj(v.Pod), "workload", v.Of.Name, "queue", v.Of.Queue, "rule", v.Rule).Info("Evicted a pod", more...)
}

// cause is why victims go, for each one's condition and event.
type cause struct {
	message func(victim *v1.Pod) string
	// grace returns nil unless the victim's own grace period is too long.
	grace  func(victim *v1.Pod) *int64
	report func(victim *v1.Pod)
}

// evictAll takes care not to evict only some, which would free too little and could
// leave half a gang. If there are several victims, none is touched unless a dry run
// allows them all, and once one has gone the rest are tried again.
func (e *Evictor) evictAll(ctx context.Context, victims []*v1.Pod, why cause) *Error {
	victims = slices.DeleteFunc(slices.Clone(victims), func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil && why.grace(pod) == nil })
	if len(victims) > 1 {
		if failures := e.each(ctx, victims, e.dryRun); len(failures) > 0 {
			return newError(victims, failures)
		}
	}
	evict := func(ctx context.Context, victim *v1.Pod) error { return e.evict(ctx, victim, why) }
	for left, pause := victims, firstRetry; ; pause *= 2 {
		failures := e.each(ctx, left, evict)
		if len(failures) == 0 {
			return nil
		}
		left = nil
		for _, f := range failures {
			left = append(left, f.victim)
		}
		if len(left) == len(victims) || pause > lastRetry || e.Lease.Sleep(ctx, pause) != nil {
			return newError(left, failures)
		}
	}
}

// each does a step for all victims in parallel, and returns the failures in the victims' order.
func (e *Evictor) each(ctx context.Context, victims []*v1.Pod, step func(context.Context, *v1.Pod) error) []failure {
	results := make([]failure, len(victims))
	var steps sync.WaitGroup
	for i, victim := range victims {
		e.open.Add(1)
		steps.Go(func() {
			defer e.open.Add(-1)
			err := e.slots.Acquire(ctx, 1)
			if err == nil {
				defer e.slots.Release(1)
				err = step(ctx, victim)
			}
			results[i] = failure{victim, err}
		})
	}
	steps.Wait()
	return slices.DeleteFunc(results, func(f failure) bool { return f.err == nil })
}
