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
	// RecheckInterval is how often to look whether a Lease that has run out was renewed.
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
func (g Guard) Held() bool { return g.remaining() > 0 }

// Do waits until the Lease holds, and then makes a request that ends before it runs out.
func (g Guard) Do(ctx context.Context, request func(ctx context.Context, timeout time.Duration) error) error {
	timeout := g.remaining()
	for ; timeout <= 0; timeout = g.remaining() {
		if err := g.Sleep(ctx, RecheckInterval); err != nil {
			return err
		}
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

func (g Guard) remaining() time.Duration {
	if g.Deadline == nil {
		return requestTimeout
	}
	return min(g.Deadline().Sub(g.Clock.Now()), requestTimeout)
}
