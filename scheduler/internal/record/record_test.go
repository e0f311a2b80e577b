package record

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// rig is the API server and its watch, for the instance "stencil".
type rig struct {
	client.Writer
	t       *testing.T
	records *Records
	store   *verdict.Store
	watch   served.Handler
	began   time.Time

	mu                sync.Mutex
	unserved, failing bool
	writes            []string
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, store: verdict.NewStore(), began: time.Now()}
		r.records = New(r, Options{Scheduler: "stencil", Client: r, Lease: fence.Guard{Clock: clock.RealClock{}}, Metrics: metrics.New(nil)})
		test(r)
	})
}

func (r *rig) lead() (stepDown func()) {
	ctx, cancel := context.WithCancel(klog.NewContext(r.t.Context(), klog.Logger{}))
	go r.records.Keep(ctx, r.store)
	return cancel
}

func (r *rig) Follow(_ schema.GroupVersionKind, h served.Handler) { r.watch = h }
func (r *rig) HasSynced() bool                                    { return true }

func (r *rig) Serves(schema.GroupKind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.unserved
}

func (r *rig) set(flag *bool, value bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*flag = value
}

func (r *rig) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	return r.write("create", obj)
}

func (r *rig) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	return r.write("update", obj)
}

func (r *rig) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	return r.write("delete", obj)
}

func (r *rig) write(verb string, obj client.Object) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, verb+" "+obj.GetName())
	switch {
	case r.failing:
		return errors.New("unavailable")
	case verb == "delete":
		r.watch.Delete(cache.ObjectName{Name: obj.GetName()})
	default:
		r.exists(obj)
	}
	return nil
}

func (r *rig) exists(obj client.Object) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		r.t.Error(err)
	}
	r.watch.Set(&unstructured.Unstructured{Object: content})
}

// expectWrites lets time pass, and compares the writes since the last call.
func (r *rig) expectWrites(within time.Duration, want string) {
	r.t.Helper()
	time.Sleep(within)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.writes, ", "); got != want {
		r.t.Errorf("by %s the writes were %q, want %q", time.Since(r.began), got, want)
	}
	r.writes = nil
}

func (r *rig) reservation(name, scheduler, node string, lasts time.Duration) *v1alpha1.Reservation {
	return &v1alpha1.Reservation{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ReservationSpec{
		SchedulerName: scheduler, Since: metav1.NewTime(r.began), Until: metav1.NewTime(r.began.Add(lasts)), Rooms: []v1alpha1.ReservedRoom{{Node: node}},
	}}
}

func (r *rig) hold(node string, lasts time.Duration) {
	r.store.SetReservation(r.reservation("held", "stencil", node, lasts))
}

func TestAReservationCostsAWriteOnlyWhenItBeginsChangesOrEnds(t *testing.T) {
	run(t, func(r *rig) {
		r.lead()
		r.hold("a", time.Hour)
		r.expectWrites(time.Minute, "create held")
		r.hold("a", time.Hour+untilLag)
		r.expectWrites(24*time.Hour, "")
		r.hold("a", 2*time.Hour)
		r.expectWrites(time.Minute, "update held")
		for i := range 10 {
			r.hold(fmt.Sprint("node-", i), 2*time.Hour)
			time.Sleep(settleTime / 20)
		}
		r.expectWrites(time.Minute, "update held")
		r.store.DropReservation("held")
		r.expectWrites(time.Hour, "delete held")
	})
}

func TestAShortLivedReservationIsNeverWritten(t *testing.T) {
	run(t, func(r *rig) {
		r.lead()
		r.hold("a", time.Hour)
		time.Sleep(settleTime / 2)
		r.store.DropReservation("held")
		r.expectWrites(time.Hour, "")
	})
}

func TestAShortReservationDoesNotRunOutOnRecord(t *testing.T) {
	run(t, func(r *rig) {
		r.lead()
		r.hold("a", time.Minute)
		r.expectWrites(30*time.Second, "create held")
		r.hold("a", 90*time.Second)
		r.expectWrites(29*time.Second, "update held")
	})
}

func TestANewLeaderDeletesItsOwnStaleObjectsAndAnothersOnlyOnceAbandoned(t *testing.T) {
	run(t, func(r *rig) {
		r.exists(r.reservation("held", "stencil", "a", time.Hour))
		r.exists(r.reservation("stale", "stencil", "a", time.Hour))
		r.exists(r.reservation("theirs", "second", "a", time.Hour))
		r.hold("a", time.Hour)
		r.expectWrites(time.Minute, "")
		r.lead()
		r.expectWrites(time.Minute, "delete stale")
		r.exists(r.reservation("theirs", "second", "a", 2*time.Hour))
		r.expectWrites(2*time.Hour+abandonedAfter-3*time.Minute, "")
		r.expectWrites(2*time.Minute, "delete theirs")
	})
}

func TestAnObjectThatSomeoneDeletesOrSpoilsIsWrittenAgain(t *testing.T) {
	run(t, func(r *rig) {
		spoil := func(name string) {
			r.watch.Set(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}, "spec": "nonsense"}})
		}
		r.hold("a", time.Hour)
		r.lead()
		r.expectWrites(time.Minute, "create held")
		r.watch.Delete(cache.ObjectName{Name: "held"})
		r.expectWrites(time.Minute, "create held")
		spoil("held")
		r.expectWrites(time.Minute, "update held")
		spoil("junk")
		r.expectWrites(time.Minute, "delete junk")
	})
}

func TestNothingIsWrittenWhileTheCRDIsMissing(t *testing.T) {
	run(t, func(r *rig) {
		r.lead()
		r.hold("a", time.Hour)
		for range 2 {
			r.set(&r.unserved, true)
			r.watch.Dropped()
			r.expectWrites(time.Hour, "")
			if left := r.records.List(); len(left) > 0 {
				r.t.Errorf("%d objects are left", len(left))
			}
			r.set(&r.unserved, false)
			r.expectWrites(time.Minute, "create held")
		}
	})
}

func TestAFailedWriteIsRetriedEverMoreSlowlyAndOnlyWithinTheTerm(t *testing.T) {
	run(t, func(r *rig) {
		r.failing = true
		stepDown := r.lead()
		r.hold("a", time.Hour)
		r.expectWrites(10*time.Second, "create held, create held, create held")
		r.expectWrites(10*time.Second, "create held")
		r.set(&r.failing, false)
		stepDown()
		r.expectWrites(time.Hour, "")
		r.lead()
		r.expectWrites(time.Hour, "create held")
	})
}
