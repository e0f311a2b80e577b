package queuestatus

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/usage"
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
		{verdict.Queue{OpenGuarantee: "open", Unoffered: []verdict.Unoffered{{Message: "a"}, {Message: "b"}}}, []string{"OpenToAll/NoNamespaceSelector: open", "UnknownResources/NotOffered: a; b"}},
		{verdict.Queue{}, nil},
		{
			verdict.Queue{Held: &queuetree.Fault{Reason: v1alpha1.ReasonParentCycle, Message: "a cycle"}, Excess: "too much"},
			[]string{"Held/ParentCycle: a cycle", "OverCapability/CapabilityExceeded: too much"},
		},
		{
			verdict.Queue{Guaranteed: true, GuaranteeProblem: &queuetree.Fault{Reason: v1alpha1.ReasonParentTooSmall, Message: "scaled"}},
			[]string{"GuaranteeFeasible/ParentTooSmall: scaled"},
		},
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
			got = append(got, c.Type+"/"+c.Reason+": "+c.Message)
		}
		if !slices.Equal(got, step.want) || len(s.writes) != i+1 {
			t.Errorf("got %q after %d writes, want %q after %d", got, len(s.writes), step.want, i+1)
		}
	}
}

func TestPoolsAndUsageAreWrittenOnceAndNotAgainByTheNextLeader(t *testing.T) {
	const halfLife = 24 * time.Hour
	s := &server{queue: &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}}
	clock := clocktesting.NewFakePassiveClock(time.Unix(1e9, 0))
	r := &reconciler{client: s, objects: s, statuses: verdict.NewStore(), clock: clock}
	var meter usage.Meter
	meter.Hold(clock.Now().Add(-50*time.Hour), usage.Amounts{v1.ResourceCPU: 7, v1.ResourceMemory: 3e12}, usage.Own{GPUs: 1.0 / 3, CPUs: 7}, halfLife)
	meter.Hold(clock.Now(), usage.Amounts{v1.ResourceCPU: 4}, usage.Own{GPUs: 0.5, CPUs: 4}, halfLife)
	want := v1alpha1.QueueStatus{Allocated: cpus(4), Pools: []v1alpha1.QueuePoolStatus{{Name: "busy", Allocated: cpus(3)}, {Name: "idle"}}, Usage: meter.Status()}

	for range 3 {
		meter.Hold(clock.Now(), usage.Amounts{v1.ResourceCPU: 4}, usage.Own{GPUs: 0.5, CPUs: 4}, halfLife)
		r.statuses.SetQueue("q", verdict.Queue{Amounts: verdict.Amounts{Allocated: cpus(4)}, Usage: meter.Status(), Pools: []verdict.Pool{
			{Name: "busy", Amounts: verdict.Amounts{Allocated: cpus(3), Capability: cpus(9)}}, {Name: "idle", Amounts: verdict.Amounts{Allocated: v1.ResourceList{}}},
		}})
		if _, err := r.Reconcile(t.Context(), "q"); err != nil {
			t.Fatal(err)
		}
		// A day later, another leader knows only what was stored.
		stored, err := json.Marshal(s.queue)
		if err != nil {
			t.Fatal(err)
		}
		s.queue = &v1alpha1.Queue{}
		if err := json.Unmarshal(stored, s.queue); err != nil {
			t.Fatal(err)
		}
		r.Reset()
		clock.SetTime(clock.Now().Add(halfLife))
		meter = usage.Of(&s.queue.Status)
	}
	if len(s.writes) != 1 || !equality.Semantic.DeepEqual(s.queue.Status, want) {
		t.Errorf("got %+v after %d writes, want %+v after one", s.queue.Status, len(s.writes), want)
	}
}
