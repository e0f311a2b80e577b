package live

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestNamespacesTakeTurnsAtTheOffloads(t *testing.T) {
	var o offloads
	for _, namespace := range []string{"a", "a", "a", "b", "c", "c"} {
		o.waiting = append(o.waiting, offload{namespace: namespace})
	}
	for _, step := range []struct{ finish, wantStarted string }{
		{"", "ab"}, // One for each namespace, and two in all.
		{"a", "c"},
		{"b", "a"},
		{"c", "c"},
		{"c", ""},
		{"a", "a"},
	} {
		o.finish(step.finish)
		started := ""
		for next, ok := o.start(2); ok; next, ok = o.start(2) {
			started += next.namespace
		}
		if started != step.wantStarted {
			t.Fatalf("after %q finished, %q started, want %q", step.finish, started, step.wantStarted)
		}
	}
}

func TestAnOffloadLeavesTheLoopFreeAndReportsOnlyTheTimeThatItRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, took := newRig(t), make(chan time.Duration, 2)
		r.inbox.put(func(ctx context.Context) {
			for range cap(took) {
				r.async.Offload(ctx, "team", func(context.Context) { time.Sleep(time.Minute) }, func(d time.Duration) { took <- d })
			}
		})
		began := time.Now()
		r.addPod("ordinary", 0)
		if sent := r.leadFor(time.Second); !slices.Equal(sent, []string{"ordinary"}) || len(took) > 0 {
			t.Errorf("the loop bound %v, and %d offloads had ended by then", sent, len(took))
		}
		if first, second := <-took, <-took; first != time.Minute || second != time.Minute || time.Since(began) < 2*time.Minute {
			t.Errorf("they took %s and %s, and %s in all; want a minute each, in turn", first, second, time.Since(began))
		}
	})
}
