package evict

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

const (
	unmarkTries = 4
	unmarkPause = 100 * time.Millisecond
)

// dryRun returns nil if the victim could be deleted, or is on its way out already.
func (e *Evictor) dryRun(ctx context.Context, victim *v1.Pod) error {
	err := e.delete(ctx, victim, nil, metav1.DryRunAll)
	if err == nil {
		return nil
	}
	if live, readErr := e.read(ctx, victim); readErr == nil && live == nil {
		return nil
	}
	return err
}

// evict returns nil if the victim is on its way out. Otherwise it leaves the pod as it was.
func (e *Evictor) evict(ctx context.Context, victim *v1.Pod, why cause) error {
	err := e.mark(ctx, victim, why.message(victim))
	// The dry run covers only the deletion. To stop at a refused mark could leave a gang half evicted.
	if err == nil || isRefusal(err) {
		e.Metrics.Writes.Eviction.Inc()
		err = e.delete(ctx, victim, why.grace(victim))
	}
	if err == nil {
		why.report(victim)
	} else if gone := e.unmarkUnlessGone(ctx, victim); gone {
		return nil
	}
	return err
}

func (e *Evictor) mark(ctx context.Context, victim *v1.Pod, message string) error {
	patch := report.StatusPatch{Condition: v1.PodCondition{
		Type:               v1.DisruptionTarget,
		Status:             v1.ConditionTrue,
		Reason:             v1.PodReasonPreemptionByScheduler,
		Message:            message,
		LastTransitionTime: metav1.NewTime(e.Lease.Clock.Now()),
	}}
	return e.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error {
		e.Metrics.Writes.Status.Inc()
		return patch.Send(ctx, e.Client, victim)
	})
}

func (e *Evictor) delete(ctx context.Context, victim *v1.Pod, grace *int64, dryRun ...string) error {
	return e.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error {
		return e.Client.CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(victim.UID)), GracePeriodSeconds: grace, DryRun: dryRun,
		})
	})
}

// unmarkUnlessGone follows a failed eviction. Only a read shows whether the pod
// is gone all the same: a reply may be lost, and a webhook may refuse with any
// code. One that stays loses the mark, or a Job's pod failure policy would take
// its next failure for a preemption.
func (e *Evictor) unmarkUnlessGone(ctx context.Context, victim *v1.Pod) (gone bool) {
	for try := 1; ; try++ {
		live, err := e.read(ctx, victim)
		if err == nil && live != nil {
			err = e.unmark(ctx, live)
		}
		if err == nil {
			return live == nil
		}
		if try == unmarkTries || e.Lease.Sleep(ctx, unmarkPause<<try) != nil {
			klog.FromContext(ctx).Info("Left a DisruptionTarget condition for kube-controller-manager to reset", "pod", klog.KObj(victim), "err", err)
			return false
		}
	}
}

// unmark names the pod's version, so that one that is deleted meanwhile keeps its mark.
func (e *Evictor) unmark(ctx context.Context, pod *v1.Pod) error {
	if _, c := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget); c == nil || c.Reason != v1.PodReasonPreemptionByScheduler {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"conditions":[{"type":%q,"$patch":"delete"}]}}`, pod.ResourceVersion, v1.DisruptionTarget)
	return e.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error {
		e.Metrics.Writes.Status.Inc()
		_, err := e.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// read returns nil for a victim that is gone, replaced or terminating.
func (e *Evictor) read(ctx context.Context, victim *v1.Pod) (*v1.Pod, error) {
	var live *v1.Pod
	err := e.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) (err error) {
		live, err = e.Client.CoreV1().Pods(victim.Namespace).Get(ctx, victim.Name, metav1.GetOptions{})
		return err
	})
	switch {
	case apierrors.IsNotFound(err), err == nil && (live.UID != victim.UID || live.DeletionTimestamp != nil):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return live, nil
}
