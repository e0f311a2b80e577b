package scheduler

import (
	"context"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/live"
)

// Arbiter is the scheduler as the webhook for other schedulers' Bindings sees it. Its
// zero value is a standby until it is given to Add. It is safe for concurrent use.
type Arbiter struct {
	loop atomic.Pointer[live.Loop]
}

// Review answers for another scheduler's Binding, which an empty refusal allows. It may
// wait some 0.4 s for its cache, and allows when ctx ends. A standby judges nothing, and reports false.
func (a *Arbiter) Review(ctx context.Context, binding *v1.Binding, dryRun bool) (refusal string, leading bool) {
	if loop := a.loop.Load(); loop != nil {
		return loop.Review(ctx, binding, dryRun)
	}
	return "", false
}

// InDoubt reports whether the scheduler leads, and gives way to others because it does not know that
// reviews reach it: at the start of a term, and after a bind that it was not asked about. Any review ends that.
func (a *Arbiter) InDoubt() bool {
	loop := a.loop.Load()
	return loop != nil && loop.InDoubt()
}

// Withdrawn takes the news that no more reviews will come.
func (a *Arbiter) Withdrawn() {
	if loop := a.loop.Load(); loop != nil {
		loop.Withdrawn()
	}
}
