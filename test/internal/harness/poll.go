package harness

import (
	"context"
	"testing"
	"time"
)

// Timeout bounds a wait. It is long because tests share their machine, and a
// test that passes never spends it.
const Timeout = 2 * time.Minute

const interval = 100 * time.Millisecond

// Eventually calls check until it returns nil. After Timeout it fails the test
// with the last error.
func Eventually(t testing.TB, what string, check func(ctx context.Context) error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	// check's context lasts longer, so that the last error is never a mere timeout.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*Timeout)
	defer cancel()
	for {
		began := time.Now()
		err := check(ctx)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v until %s: %v", Timeout, what, err)
		}
		// A costly check, such as a long list, must leave the cores to the work that it waits for.
		time.Sleep(min(max(interval, 2*time.Since(began)), time.Second))
	}
}

// Consistently fails the test unless check keeps returning nil for the duration.
func Consistently(t testing.TB, what string, duration time.Duration, check func(ctx context.Context) error) {
	t.Helper()
	for deadline := time.Now().Add(duration); ; time.Sleep(interval) {
		over := time.Now().After(deadline)
		if err := check(t.Context()); err != nil {
			t.Fatalf("expected that %s: %v", what, err)
		}
		if over {
			return
		}
	}
}
