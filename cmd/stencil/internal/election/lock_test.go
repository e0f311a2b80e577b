package election

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

type fixture struct {
	client *fake.Clientset
	clock  *clocktesting.FakeClock
	leader *Lock
	lost   error
}

func heldBy(identity string) resourcelock.LeaderElectionRecord {
	return resourcelock.LeaderElectionRecord{HolderIdentity: identity}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lead returns a fixture in which "a" has just taken the Lease.
func lead(t *testing.T) *fixture {
	f := &fixture{client: fake.NewClientset(), clock: clocktesting.NewFakeClock(time.Unix(1e9, 0))}
	f.leader = f.lock("a")
	must(t, f.leader.Create(t.Context(), heldBy("a")))
	return f
}

func (f *fixture) lock(identity string) *Lock {
	return NewLock(f.client.CoordinationV1(), Options{
		SchedulerName: "stencil", Identity: identity, Clock: f.clock, OnLost: func(err error) { f.lost = err },
	})
}

func (f *fixture) mayAct(lock *Lock) bool { return f.clock.Now().Before(lock.Deadline()) }

func TestAFrozenLeaderStopsBeforeAStandbyCanStart(t *testing.T) {
	f := lead(t)
	if !f.mayAct(f.leader) || f.mayAct(f.lock("b")) {
		t.Fatal("only the leader may act")
	}
	f.clock.Step(Duration - time.Second)
	if f.mayAct(f.leader) {
		t.Error("the leader may still act a second before its Lease expires")
	}
}

func TestOnlyARenewalThatLandsCountsAndFromWhenItWasSent(t *testing.T) {
	f := lead(t)
	var reply error
	f.client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		f.clock.Step(3 * time.Second)
		return reply != nil, nil, reply
	})
	f.clock.Step(renewPeriod)
	want := f.clock.Now().Add(RenewDeadline)
	must(t, f.leader.Update(t.Context(), heldBy("a")))
	reply = errors.New("timeout")
	if f.leader.Update(t.Context(), heldBy("a")) == nil || !f.leader.Deadline().Equal(want) {
		t.Errorf("the deadline is %v, want %v and an error", f.leader.Deadline(), want)
	}
}

func TestALeaderWritesOnceInARenewPeriod(t *testing.T) {
	f := lead(t)
	f.client.ClearActions()
	for range 5 * renewPeriod / RetryPeriod {
		f.clock.Step(RetryPeriod)
		must(t, f.leader.Update(t.Context(), heldBy("a")))
	}
	if got := len(f.client.Actions()); got != 5 {
		t.Errorf("%d writes in 5 periods", got)
	}
}

func TestAReleaseIsNeverSkippedAndEndsTheDeadline(t *testing.T) {
	f := lead(t)
	must(t, f.leader.Update(t.Context(), heldBy("")))
	record, _, err := f.leader.Get(t.Context())
	must(t, err)
	if record.HolderIdentity != "" || f.mayAct(f.leader) || f.lost != nil {
		t.Errorf("holder %q, may act %t, lost %v", record.HolderIdentity, f.mayAct(f.leader), f.lost)
	}
}

func TestALeaderThatWasReplacedNeverLeadsAgain(t *testing.T) {
	f := lead(t)
	other := f.lock("b")
	_, _, err := other.Get(t.Context())
	must(t, err)
	must(t, other.Update(t.Context(), heldBy("b")))
	must(t, other.Update(t.Context(), heldBy("")))

	_, _, err = f.leader.Get(t.Context())
	must(t, err)
	if f.lost == nil || f.leader.Update(t.Context(), heldBy("a")) == nil || f.mayAct(f.leader) {
		t.Errorf("lost %v, may act %t", f.lost, f.mayAct(f.leader))
	}
}
