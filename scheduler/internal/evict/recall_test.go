package evict

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

func TestARecallShortensAGracePeriodAndNeverLengthensOne(t *testing.T) {
	for name, tc := range map[string]struct {
		// deletedWith is 0 unless the pod is terminating.
		own, deletedWith int64
		// want has the grace period of each deletion.
		want []int64
	}{
		"a short one of its own":        {own: 5, want: []int64{5}},
		"a long one":                    {own: 3600, want: []int64{30}},
		"it is terminating, too slowly": {own: 5, deletedWith: 3600, want: []int64{30}},
		"it is terminating in time":     {own: 3600, deletedWith: 5},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "guest"}, Spec: v1.PodSpec{TerminationGracePeriodSeconds: &tc.own}}
			if tc.deletedWith > 0 {
				pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.Unix(1, 0)), &tc.deletedWith
			}
			client, m := fake.NewSimpleClientset(pod), metrics.New(nil)
			evictor := New(Options{
				Client: client, Lease: fence.Guard{Clock: clock.RealClock{}}, Metrics: m,
				Events: report.NewEvents(report.EventOptions{Client: client, Clock: clock.RealClock{}, Metrics: m}),
			})

			err := evictor.Recall(t.Context(), decision.Recall{Victim: decision.Victim{Pod: pod}, MaxGrace: 30 * time.Second})

			var got []int64
			for _, action := range client.Actions() {
				if deletion, ok := action.(clienttesting.DeleteAction); ok {
					got = append(got, ptr.Deref(deletion.GetDeleteOptions().GracePeriodSeconds, tc.own))
				}
			}
			if err != nil || !slices.Equal(got, tc.want) {
				t.Errorf("got deletions with %v seconds and the error %v, want %v", got, err, tc.want)
			}
		})
	}
}
