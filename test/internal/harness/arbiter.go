package harness

import (
	"context"
	"errors"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// AwaitArbitration waits until a Stencil leads, and other schedulers' Bindings reach it.
func AwaitArbitration(t testing.TB, p *sandbox.Process) {
	t.Helper()
	Eventually(t, p.Name+" arbitrates", func(context.Context) error {
		if !p.Arbitrates() {
			return errors.New("it gives way, or does not lead")
		}
		return nil
	})
}
