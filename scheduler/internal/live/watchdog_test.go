package live

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestOnlyOneStepThatDoesNotReturnIsStuck(t *testing.T) {
	type rig struct {
		*watchdog
		// sample lets the watchdog take that many samples, each after a pause.
		sample func(n int, pause time.Duration)
	}
	const limit = int(stuckAfter/samplePeriod) + 1
	for name, tc := range map[string]struct {
		loop      func(rig)
		wantStuck bool
	}{
		"a step at the limit":     {func(r rig) { r.step(); r.sample(limit, samplePeriod) }, true},
		"a step just short of it": {func(r rig) { r.step(); r.sample(limit-1, samplePeriod) }, false},
		"a step that has ended":   {func(r rig) { r.step(); r.sample(limit, samplePeriod); r.step() }, false},
		"a long wait for events":  {func(r rig) { r.step(); r.idle(); r.sample(2*limit, samplePeriod) }, false},
		"a process frozen in one": {func(r rig) { r.step(); r.sample(3, time.Hour) }, false},
		"a long run of slow steps": {func(r rig) {
			for range 3 {
				r.step()
				r.sample(limit/2, samplePeriod)
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				w, clock := &watchdog{}, clocktesting.NewFakeClock(time.Unix(1, 0))
				go w.run(ctx, clock)
				synctest.Wait()
				tc.loop(rig{w, func(n int, pause time.Duration) {
					for range n {
						clock.Step(pause)
						synctest.Wait()
					}
				}})
				if err := w.check(); (err != nil) != tc.wantStuck {
					t.Errorf("got %v, want stuck = %t", err, tc.wantStuck)
				}
			})
		})
	}
}
