// Package evict deletes the victims of a preemption, off the scheduling loop.
package evict

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

// maxInFlight bounds the victims that are being evicted at once.
const maxInFlight = 16

// Options configure an Evictor.
type Options struct {
	Client  kubernetes.Interface
	Lease   fence.Guard
	Events  *report.Events
	Metrics *metrics.Metrics
}

// Evictor evicts as kube-scheduler does: it marks the pod and deletes it.
// Disruption budgets have had their say in the choice of victims.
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

// Evict returns once all of a decision's victims are on their way out, or one has failed.
func (e *Evictor) Evict(ctx context.Context, d *core.Decision) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, victim := range d.Victims {
		if victim.DeletionTimestamp != nil {
			continue
		}
		e.open.Add(1)
		group.Go(func() error {
			defer e.open.Add(-1)
			if err := e.slots.Acquire(ctx, 1); err != nil {
				return err
			}
			defer e.slots.Release(1)
			err := e.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error { return e.evict(ctx, victim, d) })
			if err != nil && !isGone(err) {
				return fmt.Errorf("preempting pod %s/%s: %w", victim.Namespace, victim.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (e *Evictor) evict(ctx context.Context, victim *v1.Pod, d *core.Decision) error {
	why := "preempting to accommodate a higher priority pod"
	if d.Reason == core.ReasonGangTimeout {
		why = d.Message
	} else if corev1helpers.PodPriority(victim) >= corev1helpers.PodPriority(d.Pod) {
		why = "preempting to accommodate another queue or gang"
	}
	e.Metrics.Writes.Status.Inc()
	mark := report.StatusPatch{Condition: v1.PodCondition{
		Type:               v1.DisruptionTarget,
		Status:             v1.ConditionTrue,
		Reason:             v1.PodReasonPreemptionByScheduler,
		Message:            d.Pod.Spec.SchedulerName + ": " + why,
		LastTransitionTime: metav1.NewTime(e.Lease.Clock.Now()),
	}}
	if err := mark.Send(ctx, e.Client, victim); err != nil {
		return err
	}
	e.Metrics.Writes.Eviction.Inc()
	err := e.Client.CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(victim.UID)),
	})
	switch {
	case err != nil:
	case d.Reason == core.ReasonGangTimeout:
		e.Events.StartedOver(victim, d.Message)
	default:
		e.Events.Preempted(victim, d.Pod, cmp.Or(victim.Spec.NodeName, d.Nominated))
	}
	return err
}

// isGone also covers a victim whose name another pod has taken: its UID is then
// invalid in a patch, and a conflict in a deletion.
func isGone(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || invalid && cause.Field == "metadata.uid"
}
