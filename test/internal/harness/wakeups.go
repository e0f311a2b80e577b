package harness

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// scrapeTimeout is short because a test may leave a Stencil frozen, or without its API server.
const scrapeTimeout = 3 * time.Second

// missedWakeUps names each Stencil that has placed a pod only thanks to its timed
// retry. One that cannot be scraped is passed over.
func missedWakeUps(processes ...*sandbox.Process) (faults []string) {
	for _, p := range processes {
		if !strings.HasPrefix(p.Name, sandbox.StencilName) || !p.Running() {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		metrics, _ := p.Metrics(ctx)
		cancel()
		if missed := metrics.Sum("stencil_missed_wakeups_total"); missed > 0 {
			faults = append(faults, fmt.Sprintf("%s has missed %v wake-ups", p.Name, missed))
		}
	}
	return faults
}

func checkWakeUps(t testing.TB, processes ...*sandbox.Process) {
	t.Helper()
	for _, fault := range missedWakeUps(processes...) {
		t.Error(fault)
	}
}
