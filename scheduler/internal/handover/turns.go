package handover

import (
	"context"
	"sync"
	"time"

	"github.com/stencil-scheduler/stencil/internal/revision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
)

const (
	// shortestTurn keeps two busy instances from doing little but hand over.
	shortestTurn = 250 * time.Millisecond
	// watchPatience bounds the wait for the last holder's pod version. After a broken
	// watch, no event may ever carry that version.
	watchPatience = 30 * time.Second
)

// Queues is what Turns need of the scheduler's core.
type Queues interface {
	// TurnCame has the pods that wait for our turn at a queue tried again.
	TurnCame(queue string)
	// BindsIn reports whether any placement in the queue is decided, but not yet seen bound or failed.
	BindsIn(queue string) bool
}

// QueueLock is the right to place pods in a queue, which one instance holds at a
// time. A peers.Job is one.
type QueueLock interface {
	Request(context.Context) (note string, err error)
	AwaitRequest(context.Context) error
	HandOver(ctx context.Context, note string) error
}

// Turns keep a queue's cap exact among instances. Each counts the others' bound
// pods, but cannot know of their binds in flight. So only one places pods in the
// queue, until another asks. It then lets its binds land and hands over the resource
// version of the last pod event that it has seen. The next begins once its own
// watch has reached that version, and so shows those binds.
//
// Only the scheduler's loop may call its methods.
type Turns struct {
	Core   Queues
	LockOf func(queue string) QueueLock
	Lease  fence.Guard
	OnLoop func(func())

	// ours has an entry for each queue whose turn we have asked for, which is true while we have it.
	ours map[string]bool
	// watched is the latest version among the pod events so far.
	watched string
	running sync.WaitGroup
}

// SawPod takes the resource version of a pod event.
func (t *Turns) SawPod(version string) {
	if !revision.Reached(t.watched, version) {
		t.watched = version
	}
}

// Has reports whether pods may be placed in the queue now. If not, TurnCame will follow.
func (t *Turns) Has(ctx context.Context, queue string) bool {
	ours, asked := t.ours[queue]
	if !asked {
		if t.ours == nil {
			t.ours = map[string]bool{}
		}
		t.ours[queue] = false
		t.running.Go(func() { _ = t.take(ctx, queue) }) // It fails only when ctx ends.
	}
	return ours
}

// take is one whole turn: it asks for the lock, holds it until another instance asks, and hands it over.
func (t *Turns) take(ctx context.Context, queue string) error {
	lock := t.LockOf(queue)
	version, err := lock.Request(ctx)
	if err != nil {
		return err
	}
	began := t.Lease.Clock.Now()
	err = t.await(ctx, func() bool {
		if version == "" || revision.Reached(t.watched, version) || t.Lease.Clock.Since(began) > watchPatience {
			t.ours[queue] = true
			t.Core.TurnCame(queue)
		}
		return t.ours[queue]
	})
	if err != nil {
		return err
	}
	if err := t.Lease.Sleep(ctx, shortestTurn); err != nil {
		return err
	}
	if err := lock.AwaitRequest(ctx); err != nil {
		return err
	}
	var watched string
	err = t.await(ctx, func() bool {
		t.ours[queue], watched = false, t.watched
		return !t.Core.BindsIn(queue)
	})
	if err != nil {
		return err
	}
	err = lock.HandOver(ctx, watched)
	t.OnLoop(func() {
		delete(t.ours, queue)
		t.Core.TurnCame(queue) // so that the pods that still wait ask for another turn
	})
	return err
}

// await polls a condition on the loop, less often if it takes long.
func (t *Turns) await(ctx context.Context, condition func() bool) error {
	for pause := checkPeriod; ; pause = min(2*pause, retryPause) {
		if met, err := ask(ctx, t.OnLoop, condition); met || err != nil {
			return err
		}
		if err := t.Lease.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Reset forgets the turns of a term whose context has ended. Another instance
// may have taken them by the next, so that one has to ask again.
func (t *Turns) Reset() {
	t.running.Wait()
	clear(t.ours)
}
