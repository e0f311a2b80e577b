package gpus

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
)

const inLine = "stencil_gpu_lock_waiting_pods"

func TestAgeAloneNeverPassesALockOn(tt *testing.T) {
	t := newTeam(tt)
	stalled := t.addNode("stalled", 1, kubelet.StallAnnotation, "true")
	t.run(impatient)
	t.pod("small", "", asks("gpumem: 1000"))
	t.await("small", 1, harness.Bound)
	old := t.lockFor("small", time.Now().Add(-time.Hour))
	t.annotate(stalled, deviceplugin.LockAnnotation, old)

	t.pod("large", "", asks("gpumem: 3000"))
	t.pod("pinned", "stalled", asks("gpumem: 2000"))
	t.await("large", 1, harness.Waiting)
	t.await("pinned", 1, harness.Waiting)
	t.awaitEvent(stalled, v1alpha1.ReasonGPULockStalled, t.namespace+"/small")
	t.awaitMetric(1, "stencil_gpu_locks_stalled")
	other := t.addNode("other", 1)
	if pod := t.await("large", 1, started)[0]; pod.Spec.NodeName != other || t.lockOf(stalled) != old {
		t.Errorf("the waiting pod is on %s, and the lock is %q", pod.Spec.NodeName, t.lockOf(stalled))
	}

	t.annotate(stalled, kubelet.StallAnnotation, "")
	t.await("small", 1, started)
	t.await("pinned", 1, started)
	t.awaitMetric(0, "stencil_gpu_locks_stalled")
}

func TestAGangOnOneNodeBindsInTurnAndKeepsItsRoom(tt *testing.T) {
	t := newTeam(tt)
	node := t.addNode("a", 1, kubelet.StallAnnotation, "true")
	t.run(patient)
	t.job("gang", 2, 2, asks("gpumem: 8000"))
	t.await("gang", 1, harness.Bound)
	t.awaitMetric(1, inLine)

	t.pod("late", "", asks("gpumem: 8000"))
	t.await("late", 1, harness.Waiting)
	t.await("gang", 1, harness.Bound)
	t.annotate(node, kubelet.StallAnnotation, "")
	t.wantFull(1, t.await("gang", 2, started)...)
	t.await("late", 1, harness.Waiting)
}

func TestAStuckNodeDelaysNoOther(tt *testing.T) {
	t := newTeam(tt)
	stuck := t.addNode("stuck", 1, kubelet.StallAnnotation, "true")
	for _, name := range []string{"a", "b", "c"} {
		t.addNode(name, 1)
	}
	// The stuck node's line is longer than the pool is large, and never times out.
	t.run("scheduler: {gpuLockTimeout: 1h, maxBindsInFlight: 2}")
	t.job("forty", 40, 0, asks("gpumem: 1600"))
	t.await("forty", 30, started)
	t.awaitMetric(9, inLine)

	t.annotate(stuck, kubelet.StallAnnotation, "")
	t.wantFull(4, t.await("forty", 40, started)...)
	t.wantLockWritesFor(40)
}

func TestAtTheDeadlineAGangsMembersGoElsewhere(tt *testing.T) {
	t := newTeam(tt)
	// A lock that names no pod is never cleared.
	t.addNode("stuck", 1, deviceplugin.LockAnnotation, time.Now().Format(time.RFC3339))
	t.addNode("a", 1)
	t.run(impatient)
	t.job("gang", 4, 4, asks("gpumem: 8000"))
	t.await("gang", 2, started)
	t.await("gang", 2, harness.Waiting)
	t.addNode("b", 1)
	t.wantFull(2, t.await("gang", 4, started)...)
}

func TestALockIsRecoveredFromAPodThatDoesNotNeedIt(tt *testing.T) {
	t := newTeam(tt)
	t.run(patient)
	// recovers has a pod take a stalled node's lock and another wait, and then spoils the first.
	recovers := func(name, why string, spoil func(*v1.Pod)) {
		node := t.addNode(name, 1, kubelet.StallAnnotation, "true")
		t.pod(name, name, asks("gpumem: 1000"))
		holder := t.await(name, 1, harness.Bound)[0]
		t.pod(name+"-next", name, asks("gpumem: 3000"))
		t.awaitMetric(1, inLine)
		spoil(holder)
		t.awaitEvent(node, v1alpha1.ReasonGPULockCleared, why)
		t.annotate(node, kubelet.StallAnnotation, "")
		t.await(name+"-next", 1, started)
	}
	recovers("gone", "no longer exists", func(pod *v1.Pod) { t.delete(pod.Name) })
	recovers("failed", "has failed", func(pod *v1.Pod) {
		pod.Status.Phase = v1.PodFailed
		_, err := t.sb.Client.CoreV1().Pods(t.namespace).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		t.must(err)
	})
	recovers("again", "was replaced", func(pod *v1.Pod) {
		// The stop must end the line at once, and leave the lock that a bound pod needs.
		t.must(t.stencil.Stop(t.Context()))
		if lock := t.lockOf(pod.Spec.NodeName); !strings.HasSuffix(lock, ","+pod.Name) {
			t.Errorf("after SIGTERM the lock is %q", lock)
		}
		t.delete(pod.Name)
		t.pod(pod.Name, "again", asks("gpumem: 2000"))
		t.run(patient)
	})
	t.await("again", 1, started)
}

func TestABindingInFlightIsVoidedBeforeItsLockIsCleared(tt *testing.T) {
	t := newTeam(tt)
	t.pod("slow", "", "schedulerName: former-leader, "+asks("gpu: 1"))
	pod := t.await("slow", 1, exists)[0]
	lock := t.lockFor(pod.Name, time.Now().Add(-time.Minute))
	node := t.addNode("a", 1, deviceplugin.LockAnnotation, lock,
		v1alpha1.GPULockOwnerAnnotation, fmt.Sprintf("%s,%s,%s", pod.UID, pod.ResourceVersion, lock))
	t.run(patient)

	harness.Eventually(t, "the lock is cleared", func(context.Context) error {
		if lock := t.lockOf(node); lock != "" {
			return fmt.Errorf("it is %q", lock)
		}
		return nil
	})
	err := t.sb.Client.CoreV1().Pods(t.namespace).Bind(t.Context(), &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
	if !apierrors.IsConflict(err) {
		t.Errorf("the late Binding got %v, want a conflict", err)
	}
	t.awaitMetric(1, "stencil_gpu_locks_cleared_total", "cause", "never-bound")
}
