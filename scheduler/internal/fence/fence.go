// Package fence keeps a process that may have lost its Lease from writing.
//
// A Binding has no precondition on the node, so the API server cannot refuse one
// from a former leader. The leader has to stop by its own clock.
package fence

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

const (
	// RecheckInterval is how often a write that lacks the Lease looks again, until its context ends.
	RecheckInterval = 100 * time.Millisecond
	// requestTimeout bounds a request where the Lease does not.
	requestTimeout = 30 * time.Second
)

// Guard knows until when this process surely leads.
type Guard struct {
	Clock clock.Clock
	// Deadline is nil if there is no election.
	Deadline func() time.Time
}

// Held reports whether the Lease holds now.
func (g Guard) Held() bool { return g.Remaining() > 0 }

// Do waits until the Lease holds, and then makes a request that ends before it runs
// out. If ctx ends first, it makes none.
func (g Guard) Do(ctx context.Context, request func(ctx context.Context, timeout time.Duration) error) error {
	timeout := g.Remaining()
	for ; timeout <= 0; timeout = g.Remaining() {
		if err := g.Sleep(ctx, RecheckInterval); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return request(ctx, timeout)
}

// Sleep waits on the Guard's clock, or until ctx ends.
func (g Guard) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-g.Clock.After(d):
		return nil
	}
}

// Remaining is how long a request that begins now may take.
func (g Guard) Remaining() time.Duration {
	if g.Deadline == nil {
		return requestTimeout
	}
	return min(g.Deadline().Sub(g.Clock.Now()), requestTimeout)
}
