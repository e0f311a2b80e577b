package election

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

type fixture struct {
	client *fake.Clientset
	clock  *clocktesting.FakeClock
	leader *lock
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

func (f *fixture) lock(identity string) *lock {
	return &lock{clock: f.clock, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Name: "stencil"}, Client: f.client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
}

func (f *fixture) mayAct(l *lock) bool { return f.clock.Now().Before(l.deadline()) }

func TestAFrozenLeaderStopsBeforeAStandbyCanStart(t *testing.T) {
	f := lead(t)
	if !f.mayAct(f.leader) || f.mayAct(f.lock("b")) {
		t.Fatal("only the leader may act")
	}
	f.clock.Step(leaseDuration - time.Second)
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
	want := f.clock.Now().Add(renewDeadline)
	must(t, f.leader.Update(t.Context(), heldBy("a")))
	reply = errors.New("timeout")
	if f.leader.Update(t.Context(), heldBy("a")) == nil || !f.leader.deadline().Equal(want) {
		t.Errorf("the deadline is %v, want %v and an error", f.leader.deadline(), want)
	}
}

func TestALeaderWritesOnceInARenewPeriod(t *testing.T) {
	f := lead(t)
	f.client.ClearActions()
	for range 5 * renewPeriod / retryPeriod {
		f.clock.Step(retryPeriod)
		must(t, f.leader.Update(t.Context(), heldBy("a")))
	}
	if got := len(f.client.Actions()); got != 5 {
		t.Errorf("%d writes in 5 periods", got)
	}
}

func TestAReleaseIsNeverSkippedAndEndsTheDeadline(t *testing.T) {
	f := lead(t)
	must(t, f.leader.release(t.Context()))
	record, _, err := f.leader.Get(t.Context())
	must(t, err)
	if record.HolderIdentity != "" || f.mayAct(f.leader) {
		t.Errorf("holder %q, may act %t", record.HolderIdentity, f.mayAct(f.leader))
	}
}

func TestALeaderThatWasReplacedCannotResumeItsTerm(t *testing.T) {
	f := lead(t)
	other := f.lock("b")
	_, _, err := other.Get(t.Context())
	must(t, err)
	must(t, other.Update(t.Context(), heldBy("b")))
	must(t, other.release(t.Context()))

	_, _, err = f.leader.Get(t.Context())
	must(t, err)
	if f.leader.lost() == nil || f.leader.Update(t.Context(), heldBy("a")) == nil || f.mayAct(f.leader) {
		t.Errorf("lost %v, may act %t", f.leader.lost(), f.mayAct(f.leader))
	}
}

func TestARenewalThatLandsPastTheDeadlineDoesNotResumeTheTerm(t *testing.T) {
	f := lead(t)
	f.client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		f.clock.Step(2 * time.Second)
		return false, nil, nil
	})
	f.clock.Step(renewDeadline - time.Second)
	if err := f.leader.Update(t.Context(), heldBy("a")); !errors.Is(err, errLate) || f.mayAct(f.leader) {
		t.Errorf("got %v, may act %t", err, f.mayAct(f.leader))
	}
}
