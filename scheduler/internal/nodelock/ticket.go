package nodelock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

const (
	// readTimeout keeps a read that hangs from hiding a release that the watch has brought.
	readTimeout = 2 * time.Second
	// releaseTries bounds the conflicts of a release. The lock controller is the fallback.
	releaseTries = 3
)

// ErrNotTaken says that the lock went to someone else, or that it is not known who has it. Wait again.
var ErrNotTaken = errors.New("the GPU lock was not taken")

// TimeoutError says that a node's line has not moved in time.
type TimeoutError struct {
	Node string
	// Lock is the value that was in the way, if any.
	Lock string
	// cause is why the last write failed, if there was one.
	cause error
}

func (e *TimeoutError) Error() string {
	if e.Lock == "" && e.cause != nil {
		return fmt.Sprintf("timed out taking the GPU lock of node %s: %v", e.Node, e.cause)
	}
	return fmt.Sprintf("timed out waiting for the GPU lock of node %s, which is %.400q", e.Node, e.Lock)
}

// Ticket is one pod's place in a line. Its methods are for one goroutine at a time.
type Ticket struct {
	locks  *Locks
	line   *line
	joined time.Time
	// first is closed when the pod's turn has come.
	first chan struct{}
	// stuck is set when a pod ahead has timed out, so that this one does not wait for
	// the same lock again. The mutex of the Locks guards it.
	stuck bool

	backoff backoff
	// wrote holds each lock that this Ticket has, or may have, put on the node.
	wrote []string
	uid   types.UID
	// failure is why the last Take did not get the lock.
	failure error
	// taken is set once the lock was got, so that a pod's wait is measured once.
	taken bool
}

// Wait returns nil once the pod is first in line and the lock seems free.
func (t *Ticket) Wait(ctx context.Context) error {
	select {
	case <-t.first:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// After a failed Take, what is known may be stale. So the first round pauses and reads the node.
	for pause := t.failure != nil; ctx.Err() == nil; pause = false {
		known := t.known()
		if known.version == "" {
			return fmt.Errorf("node %s no longer exists", t.line.node)
		}
		if !pause && t.mayTake(known) {
			return nil
		}
		if !pause && known.owner != "" {
			// A pod of Stencil's has the lock, and the watch will show its release. Read
			// the node only rarely, in case the watch is broken.
			t.backoff.step = maxPause
		}
		woken, err := t.backoff.sleep(ctx, t.line.released)
		switch {
		case errors.Is(err, errDeadline):
			return t.timeOut(known)
		case err != nil || woken:
		case pause || t.locks.looks.AllowN(t.locks.Lease.Clock.Now(), 1):
			_ = t.read(ctx) // If it fails, the next round tries again.
		}
	}
	return context.Cause(ctx)
}

// timeOut also ends the wait of the pods behind, which the same lock holds up.
func (t *Ticket) timeOut(known state) error {
	t.locks.mu.Lock()
	defer t.locks.mu.Unlock()
	for _, behind := range t.line.tickets {
		behind.stuck = true
	}
	t.locks.Metrics.GPULock.Timeouts.Inc()
	return &TimeoutError{Node: t.line.node, Lock: known.value, cause: t.failure}
}

// Take writes the lock after Wait. The lock records the pod's resource version, and
// covers only a Binding with that precondition. For a newer version, call Take again.
func (t *Ticket) Take(ctx context.Context, pod *v1.Pod) error {
	known, now := t.known(), t.locks.Lease.Clock.Now()
	if known.version == "" || !t.mayTake(known) {
		return ErrNotTaken
	}
	// Drop the wake-up of an earlier release. It would cut short the pause after a conflict.
	select {
	case <-t.line.released:
	default:
	}
	lock := hami.Lock{Time: now.UTC(), Namespace: pod.Namespace, Name: pod.Name}
	t.uid = pod.UID
	t.failure = t.write(ctx, hami.LockPatch(known.version, lock, pod))
	if refused(t.failure) {
		return fmt.Errorf("taking the GPU lock of node %s: %w", t.line.node, t.failure)
	}
	if !apierrors.IsConflict(t.failure) {
		t.wrote = append(t.wrote, lock.String())
	}
	if t.failure != nil {
		return ErrNotTaken
	}
	if !t.taken {
		t.taken = true
		t.locks.Metrics.GPULock.WaitSeconds.Observe(now.Sub(t.joined).Seconds())
	}
	t.locks.mu.Lock()
	defer t.locks.mu.Unlock()
	t.line.moved = now
	for _, behind := range t.line.tickets {
		behind.stuck = false
	}
	return nil
}

// refused reports whether asking again would get the same answer.
func refused(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// MayHold reports whether there may be something to Release.
func (t *Ticket) MayHold() bool { return len(t.wrote) > 0 }

// Release removes the lock if it is this Ticket's. The pod must not be bound to
// the node, and no Binding of it may be on its way.
func (t *Ticket) Release(ctx context.Context) (err error) {
	// After a lost reply, only a read shows whether the lock was written.
	stale := t.failure != nil
	for range releaseTries {
		if stale {
			err = t.read(ctx)
			if err != nil {
				continue
			}
		}
		if known := t.known(); t.owns(known) {
			err = t.write(ctx, hami.UnlockPatch(known.version))
		}
		if err == nil {
			return nil
		}
		stale = true
	}
	return fmt.Errorf("releasing the GPU lock of node %s: %w", t.line.node, err)
}

// Leave gives the next pod its turn. A lock that was taken stays, for the device plugin to release.
func (t *Ticket) Leave() {
	l, ln := t.locks, t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(ln.tickets, t)
	ln.tickets = slices.Delete(ln.tickets, i, i+1)
	if i == 0 && len(ln.tickets) > 0 {
		l.promote(ln)
	}
	l.dropIfIdle(ln)
	l.Metrics.GPULock.Waiting.Dec()
}

func (t *Ticket) mayTake(s state) bool { return !s.held || t.owns(s) }

// owns reports whether this Ticket wrote the lock. One that an earlier term took for
// the same pod does not count, since that term's Binding may yet land.
func (t *Ticket) owns(s state) bool { return s.owner == t.uid && slices.Contains(t.wrote, s.value) }

func (t *Ticket) known() state {
	t.locks.mu.Lock()
	defer t.locks.mu.Unlock()
	return t.line.known
}

func (t *Ticket) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	node, err := t.locks.Client.Get(ctx, t.line.node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		node, err = nil, nil
	}
	if err == nil {
		t.locks.NodeChanged(t.line.node, node)
	}
	return err
}

func (t *Ticket) write(ctx context.Context, patch []byte) error {
	return t.locks.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error {
		t.locks.Metrics.Writes.Lock.Inc()
		node, err := t.locks.Client.Patch(ctx, t.line.node, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil {
			t.locks.NodeChanged(t.line.node, node)
		}
		return err
	})
}
