package live

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/barrier"
)

// tidyDelay is how long after an event a standby drops what it left behind.
const tidyDelay = time.Second

// standBy takes events and decides nothing, until a value comes on until. It
// reports false if stop is closed first.
func standBy[T any](ctx context.Context, l *Loop, until <-chan T, stop <-chan struct{}) (value T, ok bool) {
	var tidy <-chan time.Time
	for {
		l.Metrics.SetSizes(l.cycle.Sizes())
		l.watchdog.idle()
		select {
		case <-l.inbox.signal:
			l.takeInbox(ctx)
			if l.term != nil {
				l.noteArbitration(ctx)
			}
			if tidy == nil {
				tidy = l.Lease.Clock.After(tidyDelay)
			}
		case <-tidy:
			tidy = nil
			l.watchdog.step()
			if l.cycle.Follow(ctx) {
				tidy = l.Lease.Clock.After(tidyDelay)
			}
		case value = <-until:
			return value, true
		case <-stop:
			return value, false
		}
	}
}

// passBarrier waits until the core knows all that earlier terms have bound. It
// reports false if this one ends first.
func (l *Loop) passBarrier(ctx context.Context, t *term) bool {
	b := barrier.Barrier{
		Client: l.Metadata, Pods: l.Informers.InformerFor(&v1.Pod{}, nil),
		SchedulerNames: append([]string{l.Name}, l.Config.Aliases...),
	}
	cached := make(chan struct{})
	t.calls.Go(func() {
		if b.Wait(t.ctx) == nil {
			close(cached)
		}
	})
	if _, ok := standBy(ctx, l, cached, t.ctx.Done()); !ok {
		return false
	}
	for unknown := b.Bound(); t.ctx.Err() == nil; l.wait(t, nil) {
		l.takeInbox(ctx)
		unknown = b.Unknown(unknown, l.cycle.State.KnowsBound)
		if len(unknown) == 0 {
			return true
		}
	}
	return false
}
