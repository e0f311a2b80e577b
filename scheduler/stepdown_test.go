package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestTheNextTermDecidesAfresh(t *testing.T) {
	pod := func(name, node string, priority int32) *v1.Pod {
		return &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
			Spec:       v1.PodSpec{SchedulerName: v1alpha1.DefaultSchedulerName, NodeName: node, Priority: &priority},
		}
	}
	member := func(name string) *v1.Pod {
		pod := boundMember(name, v1.PodPending)
		pod.Spec.NodeName = ""
		return pod
	}
	for name, tc := range map[string]struct {
		room    int64
		objects []runtime.Object
		// meanwhile is applied after the first term, which makes one decision.
		meanwhile []runtime.Object
		want      []string
	}{
		"a pod is told again why it waits": {
			objects: []runtime.Object{pod("web", "", 0)},
			want:    []string{`web waits for "" and 0 victims`},
		},
		"a victim that was not evicted is chosen again": {
			room: 1, objects: []runtime.Object{pod("low", "n", 0), pod("high", "", 1)},
			want: []string{`high waits for "n" and 1 victims`},
		},
		"a placement that was never handed out is made again": {
			room: 2, objects: []runtime.Object{groupOfTwo(v1alpha1.PodGroupPending), member("a"), member("b")},
			want: []string{"b goes to n"},
		},
		"unless its room has gone": {
			room: 2, objects: []runtime.Object{groupOfTwo(v1alpha1.PodGroupPending), member("a"), member("b")},
			meanwhile: []runtime.Object{pod("web", "n", 0)},
			want:      []string{`b waits for "" and 0 victims`},
		},
		"a half-bound gang gets its whole time again": {
			room: 1, objects: []runtime.Object{groupOfTwo(v1alpha1.PodGroupPending), boundMember("a", v1.PodRunning)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Unix(1, 0))
			sim, err := NewSimulation(t.Context(), SimulationOptions{Clock: clock})
			if err != nil {
				t.Fatal(err)
			}
			apply := func(objects []runtime.Object) {
				for _, obj := range objects {
					if err := sim.Apply(obj); err != nil {
						t.Fatal(err)
					}
				}
			}
			setRoom(t, sim, tc.room)
			apply(tc.objects)
			sim.Next()

			sim.cycle.StepDown(t.Context())
			apply(tc.meanwhile)
			clock.Step(time.Hour)
			sim.cycle.TakeOver(t.Context(), nil)

			var got []string
			for d, ok := sim.Next(); ok; d, ok = sim.Next() {
				if d.Node != "" {
					got = append(got, d.Pod.Name+" goes to "+d.Node)
				} else {
					got = append(got, fmt.Sprintf("%s waits for %q and %d victims", d.Pod.Name, d.Nominated, len(d.Victims)))
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
