package queuestatus

import (
	"context"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// server holds one queue, and notes the CPUs that each write gives it.
type server struct {
	client.Client
	queue  *v1alpha1.Queue
	writes []int64
}

type statusWriter struct {
	client.SubResourceWriter
	server *server
}

func (s *server) QueueObject(gang.API, string) client.Object { return s.queue }
func (s *server) Status() client.SubResourceWriter           { return statusWriter{server: s} }

func (w statusWriter) Patch(_ context.Context, obj client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	w.server.queue, _ = obj.(*v1alpha1.Queue)
	w.server.writes = append(w.server.writes, w.server.queue.Status.Allocated.Cpu().Value())
	return nil
}

func cpus(n int) v1.ResourceList {
	if n == 0 {
		return nil
	}
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func TestWhatIsWrittenInAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		status    v1.ResourceList
		allocated func(second int) int
		rival     bool
		want      []int64
	}{
		"an idle queue is never written":         {allocated: func(int) int { return 0 }},
		"nor is a status that is right already":  {status: cpus(4), allocated: func(int) int { return 4 }},
		"changes are coalesced, the last kept":   {allocated: func(s int) int { return min(s, 25) }, want: []int64{1, 11, 21, 25}},
		"a change that is undone in time is not": {allocated: func(s int) int { return 4 + min(s, 9)%9 }, want: []int64{4}},
		"another writer is not fought":           {allocated: func(int) int { return 4 }, rival: true, want: []int64{4}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &server{queue: &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{UID: "uid"}, Status: v1alpha1.QueueStatus{Allocated: c.status}}}
			clock := clocktesting.NewFakePassiveClock(time.Unix(1e9, 0))
			r := &reconciler{client: s, objects: s, statuses: verdict.NewStore(), clock: clock, interval: 10 * time.Second}
			for second := range 60 {
				r.statuses.SetQueue("q", verdict.Queue{Amounts: verdict.Amounts{Allocated: cpus(c.allocated(second))}})
				if _, err := r.Reconcile(t.Context(), "q"); err != nil {
					t.Fatal(err)
				}
				if c.rival {
					s.queue.Status.Allocated = cpus(99)
				}
				clock.SetTime(clock.Now().Add(time.Second))
			}
			if !slices.Equal(s.writes, c.want) {
				t.Errorf("got %v, want %v", s.writes, c.want)
			}
		})
	}
}

func TestAWarningCostsOneWriteToComeAndOneToGo(t *testing.T) {
	s := &server{queue: &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}}
	clock := clocktesting.NewFakePassiveClock(time.Unix(1e9, 0))
	r := &reconciler{client: s, objects: s, statuses: verdict.NewStore(), clock: clock}
	for i, step := range []struct {
		standing verdict.Queue
		want     []string
	}{
		{verdict.Queue{OpenGuarantee: "open", Unoffered: []verdict.Unoffered{{Message: "a"}, {Message: "b"}}}, []string{"OpenToAll: open", "UnknownResources: a; b"}},
		{verdict.Queue{}, nil},
	} {
		r.statuses.SetQueue("q", step.standing)
		for range 3 {
			r.Reset() // Each turn is a new leader's.
			clock.SetTime(clock.Now().Add(time.Minute))
			if _, err := r.Reconcile(t.Context(), "q"); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, c := range s.queue.Status.Conditions {
			got = append(got, c.Type+": "+c.Message)
		}
		if !slices.Equal(got, step.want) || len(s.writes) != i+1 {
			t.Errorf("got %q after %d writes, want %q after %d", got, len(s.writes), step.want, i+1)
		}
	}
}
