package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

func (k *kubelets) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return err // The pod is queued again if its node appears.
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return k.remove(ctx, pod)
	case pod.Status.Phase == v1.PodPending:
		return k.syncPending(ctx, node, pod)
	case pod.Status.Phase == v1.PodRunning:
		return k.finishIfDue(ctx, pod)
	}
	return nil
}

// syncPending has the real kubelet's order: devices are allocated before the pod's room is checked.
func (k *kubelets) syncPending(ctx context.Context, node *v1.Node, pod *v1.Pod) (err error) {
	decided, rejection := k.askPlugin(ctx, node, pod)
	if !decided {
		return nil
	}
	if rejection == nil {
		if rejection, err = k.admit(ctx, node, pod); err != nil {
			return err
		}
	}
	if rejection != nil {
		return k.reject(ctx, pod, rejection)
	}
	return k.start(ctx, pod)
}

func (k *kubelets) start(ctx context.Context, pod *v1.Pod) error {
	runFor, finite, err := runFor(pod)
	now := metav1.NewTime(k.clock.Now())
	switch {
	case err != nil:
		// Failing the pod instead would have its owner replace it without end.
		return k.report(ctx, pod, v1.PodPending, v1.ContainerState{
			Waiting: &v1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()},
		})
	case finite && runFor == 0:
		return k.report(ctx, pod, v1.PodSucceeded, completed(now))
	case finite:
		k.started.Store(pod.UID, now.Time)
	}
	return k.report(ctx, pod, v1.PodRunning, running(now))
}

func (k *kubelets) finishIfDue(ctx context.Context, pod *v1.Pod) error {
	runFor, finite, _ := runFor(pod) // Spoiling the annotation of a running pod keeps it running.
	limit := time.Duration(ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)) * time.Second
	overruns := limit > 0 && (!finite || limit < runFor)
	if overruns {
		runFor = limit
	} else if !finite {
		return nil
	}
	now := metav1.NewTime(k.clock.Now())
	started, _ := k.started.LoadOrStore(pod.UID, ptr.Deref(pod.Status.StartTime, now).Time)
	if left := runFor - now.Sub(started.(time.Time)); left > 0 {
		k.podQueue.AddAfter(cache.MetaObjectToName(pod), left)
		return nil
	}
	if !overruns {
		return k.report(ctx, pod, v1.PodSucceeded, completed(now))
	}
	pod = pod.DeepCopy()
	pod.Status.Reason, pod.Status.Message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	return k.report(ctx, pod, v1.PodFailed, killed(now))
}

func (k *kubelets) remove(ctx context.Context, pod *v1.Pod) error {
	// The Job controller waits for a final phase. Other finalizers just hold the
	// pod in Terminating, which is how a test gets a pod that is slow to stop.
	if !finished(pod) && slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		return k.report(ctx, pod, v1.PodFailed, killed(metav1.NewTime(k.clock.Now())))
	}
	// The API server sets the period to 0 and then deletes, and may have failed between the two.
	retrying := k.podQueue.NumRequeues(cache.MetaObjectToName(pod)) > 0
	if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 && !retrying {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// runFor reads RunForAnnotation; finite is false without a valid one.
func runFor(pod *v1.Pod) (d time.Duration, finite bool, err error) {
	value, ok := pod.Annotations[RunForAnnotation]
	if !ok {
		return 0, false, nil
	}
	if d, err = time.ParseDuration(value); err != nil || d < 0 {
		return 0, false, fmt.Errorf("annotation %s: %q is not a duration such as 30s", RunForAnnotation, value)
	}
	return d, true, nil
}

// report writes the status of a pod whose containers are all in one state,
// unless the pod says so already.
func (k *kubelets) report(ctx context.Context, pod *v1.Pod, phase v1.PodPhase, state v1.ContainerState) error {
	updated := pod.DeepCopy()
	setStatus(updated, phase, state, metav1.NewTime(k.clock.Now()))
	if equality.Semantic.DeepEqual(pod.Status, updated.Status) {
		return nil
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}
