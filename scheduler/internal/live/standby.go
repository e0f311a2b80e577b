package live

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/scheduler/internal/barrier"
)

// tidyDelay is how long after an event a standby drops what it left behind.
const tidyDelay = time.Second

// standBy keeps the core current until this process is elected and knows all
// that the last leader has bound.
func (l *Loop) standBy(ctx context.Context) {
	b := barrier.Barrier{
		Client: l.Metadata, Pods: l.Informers.InformerFor(&v1.Pod{}, nil),
		SchedulerNames: append([]string{l.Name}, l.Config.Aliases...),
	}
	if l.follow(ctx, l.Elected); ctx.Err() != nil {
		return
	}
	cached := make(chan struct{})
	l.errands.running.Go(func() {
		if b.Wait(ctx) == nil {
			close(cached)
		}
	})
	l.follow(ctx, cached)
	for unheard := b.Bound(); ctx.Err() == nil; {
		l.inbox.run(ctx)
		if unheard = b.Unheard(unheard, l.core.KnowsBound); len(unheard) == 0 {
			klog.FromContext(ctx).Info("Scheduling", "schedulerName", l.Name)
			return
		}
		select {
		case <-l.inbox.signal:
		case <-ctx.Done():
		}
	}
}

// follow takes events and decides nothing, until a channel is closed.
func (l *Loop) follow(ctx context.Context, until <-chan struct{}) {
	var tidy <-chan time.Time
	for {
		l.Metrics.SetSizes(l.core.Sizes())
		select {
		case <-l.inbox.signal:
			if l.inbox.run(ctx); tidy == nil {
				tidy = l.Lease.Clock.After(tidyDelay)
			}
		case <-tidy:
			if tidy = nil; l.core.Tidy(ctx) {
				tidy = l.Lease.Clock.After(tidyDelay)
			}
		case <-until:
			return
		case <-ctx.Done():
			return
		}
	}
}
