package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func boundMember(name string, phase v1.PodPhase) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: name, UID: types.UID(name), Labels: map[string]string{v1alpha1.PodGroupLabel: "train"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Training", Name: "train", UID: "owner", Controller: new(true)}},
		},
		Spec:   v1.PodSpec{SchedulerName: v1alpha1.DefaultSchedulerName, NodeName: "n"},
		Status: v1.PodStatus{Phase: phase},
	}
}

func groupOfTwo(phase v1alpha1.PodGroupPhase) *v1alpha1.PodGroup {
	return &v1alpha1.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "train", UID: "group"},
		Spec:       v1alpha1.PodGroupSpec{MinMember: 2},
		Status:     v1alpha1.PodGroupStatus{Phase: phase},
	}
}

func TestANewLeaderTimesOutOnlyAGangThatHasNotStarted(t *testing.T) {
	unrecorded := []runtime.Object{
		groupOfTwo(v1alpha1.PodGroupPending),
		boundMember("a", v1.PodRunning), boundMember("b", v1.PodRunning), boundMember("a", v1.PodFailed),
	}
	recorded := slices.Insert(slices.Clone(unrecorded), 3, runtime.Object(groupOfTwo(v1alpha1.PodGroupRunning)))
	rerun := []runtime.Object{boundMember("b", v1.PodFailed), groupOfTwo(v1alpha1.PodGroupPending), boundMember("c", v1.PodRunning)}
	namesake := groupOfTwo(v1alpha1.PodGroupPending)
	namesake.UID = "namesake"
	for name, tc := range map[string]struct {
		events []runtime.Object
		want   string
	}{
		"it started and fell short":               {events: recorded},
		"the old leader never recorded its start": {events: unrecorded},
		"it ended, and was half bound again":      {events: slices.Concat(recorded, rerun), want: "c"},
		"its group was replaced":                  {events: slices.Concat(recorded, []runtime.Object{namesake}), want: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Unix(1, 0))
			sim, err := NewSimulation(t.Context(), SimulationOptions{Clock: clock})
			if err != nil {
				t.Fatal(err)
			}
			setRoom(t, sim, 2)
			for _, obj := range tc.events {
				if err := sim.Apply(obj); err != nil {
					t.Fatal(err)
				}
				sim.cycle.Follow(t.Context())
			}

			sim.cycle.TakeOver(t.Context(), nil)
			sim.Next()
			clock.Step(time.Hour)
			d, _ := sim.Next()

			var evicted []string
			for _, victim := range d.Victims {
				evicted = append(evicted, victim.Name)
			}
			if got := strings.Join(evicted, ","); got != tc.want {
				t.Errorf("it evicts %q, want %q", got, tc.want)
			}
		})
	}
}
