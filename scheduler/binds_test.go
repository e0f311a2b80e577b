package scheduler

import (
	"errors"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func onePod(t *testing.T, clock *clocktesting.FakeClock) (*Simulation, *v1.Pod) {
	sim, err := NewSimulation(t.Context(), SimulationOptions{Clock: clock})
	if err != nil {
		t.Fatal(err)
	}
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web", UID: "1"}, Spec: v1.PodSpec{SchedulerName: v1alpha1.DefaultSchedulerName}}
	if err := sim.Apply(pod); err != nil {
		t.Fatal(err)
	}
	return sim, pod
}

// setRoom makes or changes the node n.
func setRoom(t *testing.T, sim *Simulation, pods int64) {
	room := v1.ResourceList{v1.ResourcePods: *resource.NewQuantity(pods, resource.DecimalSI)}
	if err := sim.Apply(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: v1.NodeStatus{Allocatable: room}}); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedBindIsReportedUnlessThePodIsDeleted(t *testing.T) {
	conflict := func(text string) error {
		return apierrors.NewConflict(v1.Resource("pods/binding"), "web", errors.New(text))
	}
	for name, tc := range map[string]struct {
		answer     error
		wantReason string
	}{
		"the pod is gone":          {apierrors.NewNotFound(v1.Resource("pods"), "web"), ""},
		"the pod is being deleted": {conflict("pod web is being deleted, cannot be assigned to a host"), ""},
		"its claim is gone":        {apierrors.NewNotFound(v1.Resource("persistentvolumeclaims"), "data"), v1.PodReasonSchedulerError},
		"another conflict":         {conflict("the object has been modified"), v1.PodReasonSchedulerError},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Unix(1, 0))
			sim, pod := onePod(t, clock)
			setRoom(t, sim, 1)
			if d, _ := sim.Next(); d.Node != "n" {
				t.Fatalf("want it placed, got %+v", d)
			}

			sim.FailBind(pod, fmt.Errorf("binding to node n: %w", tc.answer))

			if d, _ := sim.Next(); d.Reason != tc.wantReason || d.Node != "" {
				t.Errorf("want it to wait with the reason %q, got %+v", tc.wantReason, d)
			}
			clock.Step(time.Minute)
			if d, _ := sim.Next(); d.Node != "n" {
				t.Errorf("want a pod that is still there to be tried again, got %+v", d)
			}
		})
	}
}

// A placement drops a status that is not written yet, so the pod may show none.
func TestAWaitIsReportedAgainAfterAFailedBind(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(1, 0))
	sim, pod := onePod(t, clock)
	want := func(node, reason string) {
		t.Helper()
		if d, _ := sim.Next(); d.Node != node || d.Reason != reason {
			t.Fatalf("want the node %q and the reason %q, got %+v", node, reason, d)
		}
		clock.Step(time.Minute)
	}
	setRoom(t, sim, 0)
	want("", v1.PodReasonUnschedulable)
	setRoom(t, sim, 1)
	want("n", "")

	// Like a lock that timed out, this failure is not reported itself.
	sim.FailBind(pod, apierrors.NewNotFound(v1.Resource("pods"), pod.Name))
	setRoom(t, sim, 0)
	clock.Step(time.Minute)
	want("", v1.PodReasonUnschedulable)

	setRoom(t, sim, 1)
	for range 2 {
		want("n", "")
		sim.FailBind(pod, errors.New("the API server is unwell"))
		want("", v1.PodReasonSchedulerError)
	}
}
