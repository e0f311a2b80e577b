package peers

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// newServer adds to the fake client the resource versions that it lacks.
func newServer() *fake.Clientset {
	server, version := fake.NewClientset(), 0
	server.PrependReactor("*", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
		write, ok := action.(clienttesting.CreateAction)
		if !ok {
			return false, nil, nil
		}
		lease := write.GetObject().(*coordinationv1.Lease)
		stored, err := server.Tracker().Get(action.GetResource(), lease.Namespace, lease.Name)
		if err == nil && lease.ResourceVersion != "" && stored.(*coordinationv1.Lease).ResourceVersion != lease.ResourceVersion {
			return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), lease.Name, errors.New("stale"))
		}
		version++
		lease.ResourceVersion = strconv.Itoa(version)
		return false, nil, nil
	})
	return server
}

// lead makes a leader of the name whose clock is off by skew. It renews its Lease until it is killed.
func lead(t *testing.T, server *fake.Clientset, name string, skew time.Duration) (p *Peers, kill func()) {
	ctx, kill := context.WithCancel(t.Context())
	p, err := New(server, func() string { return name + "-leader" }, clock.RealClock{})
	if err != nil {
		t.Fatal(err)
	}
	lease, err := p.leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: name, Labels: map[string]string{v1alpha1.SchedulerLabel: name}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(p.identity()), LeaseDurationSeconds: new(int32(15))},
	}, metav1.CreateOptions{})
	go func() {
		for ; err == nil && ctx.Err() == nil; pause(ctx, 2*time.Second) {
			lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(skew)))
			lease, err = p.leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
	}()
	go func() { _ = p.Start(ctx) }()
	time.Sleep(3 * time.Second)
	return p, kill
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func TestASilentLeaderIsStruckOffByOurOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		_, kill := lead(t, server, "a", -time.Hour)
		b, _ := lead(t, server, "b", 0)
		kill()
		for _, want := range []string{"a-leader", ""} {
			time.Sleep(10 * time.Second)
			if roll, err := b.Call(t.Context()); err != nil || len(roll) != 2 || roll["a"] != want || roll["b"] != "b-leader" {
				t.Fatalf("got %v and error %v, want %q to lead a", roll, err, want)
			}
		}
		if lease, err := b.leases.Get(t.Context(), "a", metav1.GetOptions{}); err != nil || holderOf(lease) != "" {
			t.Errorf("a frozen leader could renew %v (error %v)", lease, err)
		}
	})
}

func TestAJobHasOneHolderUntilItHandsOverOrDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		a, _ := lead(t, server, "a", 0)
		b, killB := lead(t, server, "b", 0)
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		aMinute := func() context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			t.Cleanup(cancel)
			return ctx
		}
		jobOfA, jobOfB := a.Job("queue", "Not a name"), b.Job("queue", "Not a name")

		must(jobOfA.Inherit(aMinute()))
		if jobOfB.Inherit(aMinute()) == nil || jobOfA.AwaitRequest(aMinute()) == nil {
			t.Fatal("waiting for a job disturbs its holder")
		}
		if _, err := jobOfB.Request(aMinute()); err == nil {
			t.Fatal("a request is granted before the holder has let go")
		}
		must(jobOfA.AwaitRequest(aMinute()))
		must(jobOfA.HandOver(aMinute(), "42"))
		if note, err := jobOfB.Request(aMinute()); err != nil || note != "42" {
			t.Fatalf("got the note %q and error %v", note, err)
		}
		if jobOfA.Inherit(aMinute()) == nil {
			t.Fatal("both hold the job")
		}
		killB()
		must(jobOfA.Inherit(aMinute()))
	})
}

func TestAnAliasCountsAsAnInstanceWhileItsLeaseHasIt(t *testing.T) {
	p, err := New(newServer(), nil, clock.RealClock{})
	if err != nil {
		t.Fatal(err)
	}
	changes := 0
	p.Watch(func() { changes++ })
	for version, step := range []struct {
		aliases string
		changes int
	}{{"volcano,hami-scheduler", 1}, {"volcano,hami-scheduler", 1}, {"hami-scheduler", 2}} {
		p.see("batch", &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			Name: "batch", ResourceVersion: strconv.Itoa(version + 1),
			Labels: map[string]string{v1alpha1.SchedulerLabel: "batch"}, Annotations: map[string]string{v1alpha1.AliasesAnnotation: step.aliases},
		}})
		if want := sets.New(strings.Split("batch,"+step.aliases, ",")...); !p.Instances().Equal(want) || changes != step.changes {
			t.Errorf("with %s: got %v after %d changes", step.aliases, p.Instances(), changes)
		}
	}
}
