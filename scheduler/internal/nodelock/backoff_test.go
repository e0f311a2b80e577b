package nodelock

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	testingclock "k8s.io/utils/clock/testing"
)

const ms = time.Millisecond

func newBackoff(seed uint64, patience time.Duration) (*backoff, *testingclock.FakeClock) {
	clock := testingclock.NewFakeClock(time.Unix(1e9, 0))
	return &backoff{clock: clock, random: rand.New(rand.NewPCG(seed, seed)).Float64, deadline: clock.Now().Add(patience)}, clock
}

func TestPausesDoubleUpToTheCapAndSpreadEvenly(t *testing.T) {
	const waiters, bins = 2000, 5
	ranges := [][2]time.Duration{
		{50 * ms, 150 * ms}, {100 * ms, 300 * ms}, {200 * ms, 600 * ms}, {400 * ms, 1000 * ms}, {500 * ms, 1000 * ms}, {500 * ms, 1000 * ms},
	}
	counts := make([][bins]int, len(ranges))
	for seed := range uint64(waiters) {
		b, _ := newBackoff(seed, time.Hour)
		for i, r := range ranges {
			pause, _ := b.next()
			if pause < r[0] || pause >= r[1] {
				t.Fatalf("seed %d: pause %d is %v, want %v to %v", seed, i+1, pause, r[0], r[1])
			}
			counts[i][(pause-r[0])*bins/(r[1]-r[0])]++
		}
	}
	for i, count := range counts {
		for _, n := range count {
			if n < waiters/bins*8/10 || n > waiters/bins*12/10 {
				t.Errorf("pause %d falls into the fifths of its range as %v", i+1, count)
			}
		}
	}
}

func TestTheCapHoldsHoweverLongTheWait(t *testing.T) {
	b, _ := newBackoff(1, time.Hour)
	for i := range 1000 {
		if pause, _ := b.next(); pause <= 0 || pause > time.Second {
			t.Fatalf("pause %d is %v", i+1, pause)
		}
	}
}

func TestTheLastPauseEndsAtTheDeadlineAndNoneIsZero(t *testing.T) {
	for _, patience := range []time.Duration{0, 1, 30 * ms, 2500 * ms, time.Minute} {
		for seed := range uint64(50) {
			b, clock := newBackoff(seed, patience)
			for pause, ok := b.next(); ok; pause, ok = b.next() {
				if pause <= 0 {
					t.Fatalf("seed %d: a pause of %v", seed, pause)
				}
				clock.Step(pause)
			}
			if _, err := b.sleep(t.Context(), nil); !clock.Now().Equal(b.deadline) || !errors.Is(err, errDeadline) {
				t.Fatalf("seed %d: gave up %v after a deadline of %v, with %v", seed, clock.Since(b.deadline), patience, err)
			}
		}
	}
}

func TestASleepEndsWithItsPauseAReleaseOrShutdown(t *testing.T) {
	for _, end := range []string{"pause", "release", "shutdown"} {
		synctest.Test(t, func(t *testing.T) {
			b, clock := newBackoff(1, time.Hour)
			ctx, shutDown := context.WithCancel(t.Context())
			defer shutDown()
			released, done := make(chan struct{}), make(chan error, 1)
			var woken bool
			go func() {
				var err error
				woken, err = b.sleep(ctx, released)
				done <- err
			}()
			synctest.Wait()
			clock.Step(49 * ms)
			synctest.Wait()
			if len(done) > 0 {
				t.Fatal("the sleep ended before the shortest pause")
			}
			map[string]func(){"pause": func() { clock.Step(101 * ms) }, "release": func() { close(released) }, "shutdown": shutDown}[end]()
			if err := <-done; woken != (end == "release") || errors.Is(err, context.Canceled) != (end == "shutdown") || clock.HasWaiters() {
				t.Errorf("on %s: woken = %t, error %v, timer left = %t", end, woken, err, clock.HasWaiters())
			}
		})
	}
}
