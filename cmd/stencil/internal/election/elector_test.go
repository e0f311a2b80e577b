package election

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

var leases = coordinationv1.SchemeGroupVersion.WithResource("leases")

// server adds to the fake client the resource versions that it lacks, and outages.
type server struct {
	*fake.Clientset
	down atomic.Bool
}

func newServer() *server {
	s, version := &server{Clientset: fake.NewSimpleClientset()}, 0
	s.PrependReactor("*", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if s.down.Load() {
			return true, nil, errors.New("connection refused")
		}
		write, ok := action.(clienttesting.CreateAction)
		if !ok {
			return false, nil, nil
		}
		lease := write.GetObject().(*coordinationv1.Lease)
		if stored := s.lease(); stored != nil && stored.ResourceVersion != lease.ResourceVersion {
			return true, nil, apierrors.NewConflict(leases.GroupResource(), lease.Name, errors.New("stale"))
		}
		version++
		lease.ResourceVersion = strconv.Itoa(version)
		return false, nil, nil
	})
	return s
}

func (s *server) lease() *coordinationv1.Lease {
	obj, _ := s.Tracker().Get(leases, v1alpha1.SystemNamespace, "stencil")
	lease, _ := obj.(*coordinationv1.Lease)
	return lease
}

// holder returns the host that the Lease names.
func (s *server) holder() string {
	host, _, _ := strings.Cut(*s.lease().Spec.HolderIdentity, "_")
	return host
}

// replica is a process whose only work is to count its terms.
type replica struct {
	*Elector
	terms, working atomic.Int32
	unhealthy      atomic.Bool
	// stuck keeps the work from stopping while it is set.
	stuck atomic.Bool
	stop  func() error
}

func (s *server) start(t *testing.T, host string) *replica {
	r := &replica{Elector: New(Options{Client: s.CoordinationV1(), SchedulerName: "stencil", Host: host, Clock: clock.RealClock{}})}
	r.Add(manager.RunnableFunc(func(ctx context.Context) error {
		r.terms.Add(1)
		r.working.Add(1)
		defer r.working.Add(-1)
		<-ctx.Done()
		for r.stuck.Load() {
			time.Sleep(time.Second)
		}
		return ctx.Err()
	}))
	r.Require(func(*http.Request) error {
		if r.unhealthy.Load() {
			return errors.New("unhealthy")
		}
		return nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- r.Start(ctx) }()
	r.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() {
		r.stuck.Store(false)
		must(t, r.stop())
		pass(time.Second)
	})
	pass(time.Second)
	return r
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *replica) want(t *testing.T, when string, leading bool, terms int32) {
	t.Helper()
	mayWrite, working := time.Now().Before(r.Deadline()), r.working.Load() == 1
	if mayWrite != leading || working != (leading || r.stuck.Load()) || r.terms.Load() != terms {
		t.Fatalf("%s, %s may write: %t, works: %t, in term %d; want leading: %t, in term %d", when, r.Host, mayWrite, working, r.terms.Load(), leading, terms)
	}
}

func wantGauge(t *testing.T, want float64) {
	t.Helper()
	families, err := metrics.Registry.Gather()
	must(t, err)
	got := -1.0
	for _, family := range families {
		if family.GetName() == "leader_election_master_status" {
			got = family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	if got != want {
		t.Fatalf("leader_election_master_status is %v, want %v", got, want)
	}
}

func TestALeaderSitsOutEachOutageAndLeadsAgainUnderANewIdentity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a := s.start(t, "a")
		for term := int32(1); term <= 3; term++ {
			a.want(t, "with the API server up", true, term)
			wantGauge(t, 1)
			identity, expiry := a.Identity(), a.Deadline().Add(leaseDuration-renewDeadline)

			s.down.Store(true)
			pass(time.Until(a.Deadline()) + retryPeriod)
			a.want(t, "past the deadline", false, term)
			wantGauge(t, 0)

			s.down.Store(false)
			pass(time.Until(expiry) - time.Millisecond)
			a.want(t, "while its last requests may land", false, term)
			pass(3 * retryPeriod)
			if a.Identity() == identity {
				t.Fatal("two terms have one identity")
			}
		}
	})
}

func TestALeaderStandsByOnceAnotherHasTakenTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a := s.start(t, "a")
		taken := s.lease()
		taken.Spec.HolderIdentity, taken.ResourceVersion = new("b"), "taken"
		must(t, s.Tracker().Update(leases, taken, taken.Namespace))

		pass(renewPeriod + 2*retryPeriod)
		a.want(t, "after its next renewal", false, 1)
		wantGauge(t, 0)
		if s.holder() != "b" {
			t.Fatalf("it has changed the holder to %q", s.holder())
		}
		pass(leaseDuration + 3*retryPeriod)
		a.want(t, "once the other has gone silent", true, 2)
	})
}

func TestAnUnhealthyProcessGivesUpTheLeaseAndDoesNotSeekIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a, b := s.start(t, "a"), s.start(t, "b")
		a.stuck.Store(true)
		a.unhealthy.Store(true)
		pass(stopTimeout + 4*retryPeriod)
		a.want(t, "when stuck", false, 1)
		b.want(t, "well before the Lease would expire", true, 1)

		b.unhealthy.Store(true)
		pass(time.Minute)
		if s.holder() != "" {
			t.Fatalf("with both unhealthy, the Lease is held by %q", s.holder())
		}
		a.stuck.Store(false)
		a.unhealthy.Store(false)
		pass(2 * time.Second)
		a.want(t, "once it has recovered", true, 2)
	})
}

func TestAStandbyThatBecomesUnhealthyWithdraws(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a, b := s.start(t, "a"), s.start(t, "b")
		b.unhealthy.Store(true)
		pass(time.Second)
		must(t, a.stop())
		pass(time.Minute)
		if transitions := *s.lease().Spec.LeaseTransitions; s.holder() != "" || transitions != 0 {
			t.Errorf("the Lease is held by %q, after %d transitions", s.holder(), transitions)
		}
	})
}

func TestNoTermBeginsUntilTheLastOnesWorkHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a := s.start(t, "a")
		a.stuck.Store(true)
		s.down.Store(true)
		pass(leaseDuration)
		s.down.Store(false)
		must(t, a.Healthy(nil))

		pass(hungAfter)
		a.want(t, "while the work hangs", false, 1)
		if a.Healthy(nil) == nil {
			t.Error("a process that cannot lead again is healthy")
		}
		a.stuck.Store(false)
		pass(2 * time.Second)
		a.want(t, "once it has stopped", true, 2)
		must(t, a.Healthy(nil))
	})
}

func TestShutdownKeepsTheLeaseForTheWorkButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		a := s.start(t, "a")
		a.stuck.Store(true)
		began := time.Now()
		must(t, a.stop())
		if took := time.Since(began); took != stopTimeout || s.holder() != "" {
			t.Errorf("it stopped after %v, and left the Lease to %q", took, s.holder())
		}
	})
}

func TestWorkThatFailsEndsTheElectorAndFreesTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, broken := newServer(), errors.New("broken")
		e := New(Options{Client: s.CoordinationV1(), SchedulerName: "stencil", Host: "a", Clock: clock.RealClock{}})
		e.Add(manager.RunnableFunc(func(context.Context) error { return broken }))
		if err := e.Start(t.Context()); !errors.Is(err, broken) || s.holder() != "" {
			t.Errorf("got %v, and the Lease is held by %q", err, s.holder())
		}
	})
}
