package handover

import (
	"context"
	"sync/atomic"
	"testing"

	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
)

// uncontested is a queue that no other instance asks for.
type uncontested struct{ requests atomic.Int32 }

func (*uncontested) TurnCame(string)                        {}
func (*uncontested) BindsIn(string) bool                    { return false }
func (*uncontested) HandOver(context.Context, string) error { return nil }

func (q *uncontested) Request(context.Context) (string, error) {
	q.requests.Add(1)
	return "", nil
}

func (*uncontested) AwaitRequest(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestATurnDoesNotOutlastItsTerm(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		q := &uncontested{}
		turns := &Turns{Core: q, LockOf: func(string) QueueLock { return q }, Lease: fence.Guard{Clock: clock.RealClock{}}, OnLoop: s.onLoop}
		for term := int32(1); term <= 2; term++ {
			ctx, end := context.WithCancel(t.Context())
			var atOnce, later bool
			s.after(func() { atOnce = turns.Has(ctx, "q") })
			s.after(func() { later = turns.Has(ctx, "q") })
			end()
			turns.Reset()
			if atOnce || !later || q.requests.Load() != term {
				t.Fatalf("term %d has the turn at once: %t, later: %t, after %d requests", term, atOnce, later, q.requests.Load())
			}
		}
	})
}
