// Package election is the Lease that elects one leader for each scheduler name.
//
// client-go's elector notices a lost Lease only some time after the fact, which
// a process that was frozen would spend binding pods. So the lock keeps a local
// deadline, which the scheduler checks before each bind.
package election

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/peers"
)

// The elector's timing.
const (
	// Duration is how long a standby waits for a leader that has gone silent.
	Duration = 15 * time.Second
	// RenewDeadline is how long a renewal entitles the leader to act. The rest
	// of Duration lets its last requests land before another takes over.
	RenewDeadline = 10 * time.Second
	// RetryPeriod is short so that a standby finds a released Lease at once.
	RetryPeriod = 500 * time.Millisecond

	// renewPeriod spaces the leader's writes. The elector has one period for a
	// standby's reads and a leader's writes, and would write four times as often.
	renewPeriod = 2 * time.Second
)

// Options say which Lease a Lock is for, and who wants it.
type Options struct {
	// SchedulerName is empty in a process that runs only controllers.
	SchedulerName string
	Identity      string
	Clock         clock.PassiveClock
	// OnLost is called when a Lease that this process held is found in other hands.
	OnLost func(error)
}

// Lock is a resourcelock.Interface that knows until when it is surely held.
type Lock struct {
	resourcelock.Interface
	name   string
	clock  clock.PassiveClock
	onLost func(error)

	// renewed is when the last successful renewal was sent; nil while not leading.
	renewed atomic.Pointer[time.Time]
	// lost is final: what this process assumed as the leader may be wrong by now.
	lost error
}

// NewLock returns the lock. Its Lease is named after the scheduler.
func NewLock(client coordinationclient.LeasesGetter, opts Options) *Lock {
	name, labels := opts.SchedulerName, map[string]string{v1alpha1.SchedulerLabel: opts.SchedulerName}
	if name == "" {
		name, labels = peers.ControllersLease, nil
	}
	return &Lock{
		name: name,
		Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: name},
			Labels:     labels,
			Client:     client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: opts.Identity},
		},
		clock:  opts.Clock,
		onLost: opts.OnLost,
	}
}

// Name returns the name of the Lease.
func (l *Lock) Name() string { return l.name }

// Deadline returns the time until which no other process can be the leader.
// It is in the past while this one is not. Any goroutine may call it.
func (l *Lock) Deadline() time.Time {
	renewed := l.renewed.Load()
	if renewed == nil {
		return time.Time{}
	}
	deadline := renewed.Add(RenewDeadline)
	// The monotonic clock stands still while a machine is suspended.
	if wall := deadline.Round(0); l.clock.Now().After(wall) {
		return wall
	}
	return deadline
}

// Get reads the Lease.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.renewed.Swap(nil) != nil {
		l.lost = fmt.Errorf("lost the Lease %s: another process has taken over", l.Describe())
		l.onLost(l.lost)
	}
	return record, raw, err
}

// Create makes the Lease.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.claim(func() error { return l.Interface.Create(ctx, record) })
}

// Update takes, renews or releases the Lease.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity != l.Identity() {
		l.renewed.Store(nil)
		return l.Interface.Update(ctx, record)
	}
	if l.Deadline().Sub(l.clock.Now()) > RenewDeadline-renewPeriod {
		return nil
	}
	return l.claim(func() error { return l.Interface.Update(ctx, record) })
}

func (l *Lock) claim(write func() error) error {
	if l.lost != nil {
		return l.lost
	}
	// Counted from before the request, since standbys count from when it lands.
	sent := l.clock.Now()
	if err := write(); err != nil {
		return err
	}
	l.renewed.Store(&sent)
	return nil
}
