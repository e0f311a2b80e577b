package election

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
)

// The election's timing.
const (
	// leaseDuration is how long a standby waits for a leader that has gone silent.
	leaseDuration = 15 * time.Second
	// renewDeadline is how long a renewal entitles the leader to act. The rest of
	// leaseDuration lets its last requests land before the next term begins.
	renewDeadline = 10 * time.Second
	// retryPeriod is short so that a standby finds a released Lease at once.
	retryPeriod = 500 * time.Millisecond
	// renewPeriod spaces the leader's writes. client-go has one period for a
	// standby's reads and a leader's writes, and would write four times as often.
	renewPeriod = 2 * time.Second

	// RequestTimeout is for the Lease's client. One hung request leaves time for another.
	RequestTimeout = renewDeadline / 2
)

var (
	errLate  = fmt.Errorf("the Lease was not renewed for %s", renewDeadline)
	errTaken = errors.New("another process has taken or vacated the Lease")
)

// lock is the Lease for one term, under an identity that is used for no other.
//
// client-go's elector notices a lost Lease only some time after the fact, which
// a process that was frozen would spend binding pods. So the lock keeps a local
// deadline, which the scheduler checks before each write.
type lock struct {
	resourcelock.Interface
	clock clock.PassiveClock

	// predecessor is this process's identity in its last term, whose hold on the
	// Lease ends at predecessorExpiry.
	predecessor       string
	predecessorExpiry time.Time

	// renewed is when the last successful write was sent, and nil before the first.
	renewed atomic.Pointer[time.Time]
	// vacated is set once the Lease is known to be no longer this term's.
	vacated atomic.Bool
}

// succeed tells a new lock of the one that this process used before it.
func (l *lock) succeed(last *lock) {
	if renewed := last.renewed.Load(); renewed != nil {
		l.predecessor, l.predecessorExpiry = last.Identity(), renewed.Add(leaseDuration)
	}
}

// deadline returns the time until which no other process can lead. It is in the
// past outside the term.
func (l *lock) deadline() time.Time {
	renewed := l.renewed.Load()
	if renewed == nil || l.vacated.Load() {
		return time.Time{}
	}
	deadline := renewed.Add(renewDeadline)
	// The monotonic clock stands still while a machine is suspended.
	if wall := deadline.Round(0); l.clock.Now().After(wall) {
		return wall
	}
	return deadline
}

// lost says why the term is over, and is nil before and during it.
func (l *lock) lost() error {
	switch {
	case l.vacated.Load():
		return errTaken
	case l.renewed.Load() != nil && !l.clock.Now().Before(l.deadline()):
		return errLate
	}
	return nil
}

// Get reads the Lease.
func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	switch {
	case err != nil || record.HolderIdentity == l.Identity():
	case l.renewed.Load() != nil:
		l.vacated.Store(true)
	case record.HolderIdentity == l.predecessor && !l.clock.Now().Before(l.predecessorExpiry):
		// client-go would count from its first read, which after an outage comes late.
		record.HolderIdentity, raw = "", nil
	}
	return record, raw, err
}

// Create makes the Lease.
func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.claim(func() error { return l.Interface.Create(ctx, record) })
}

// Update takes or renews the Lease.
func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.deadline().Sub(l.clock.Now()) > renewDeadline-renewPeriod {
		return nil
	}
	return l.claim(func() error { return l.Interface.Update(ctx, record) })
}

// claim extends the deadline by a write, unless the deadline has passed: a term
// that is over stays over.
func (l *lock) claim(write func() error) error {
	if err := l.lost(); err != nil {
		return err
	}
	// Counted from before the request, since standbys count from when it lands.
	sent := l.clock.Now()
	if err := write(); err != nil {
		return err
	}
	if err := l.lost(); err != nil {
		return err
	}
	l.renewed.Store(&sent)
	return nil
}

// release frees the Lease for a successor. One that was lost is left to expire,
// since the term's last requests may still be on their way.
func (l *lock) release(ctx context.Context) error {
	if !l.clock.Now().Before(l.deadline()) {
		return nil
	}
	l.vacated.Store(true)
	// A renewal that was cancelled may yet land, and cause a conflict.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		now := metav1.NewTime(l.clock.Now())
		return l.Interface.Update(ctx, resourcelock.LeaderElectionRecord{
			LeaderTransitions: record.LeaderTransitions, LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now,
		})
	})
}
