package metrics

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
)

func TestAQueueInWhichNoPodWaitsLeavesNoSeries(t *testing.T) {
	m, w := New(nil), core.Waiting{Reason: "Queued", Queue: "run-17"}
	before := testutil.CollectAndCount(m.waiting)
	m.CountWaiting(w, 2)
	m.CountWaiting(w, -1)
	if got := testutil.ToFloat64(m.waiting.WithLabelValues(w.Reason, w.Queue)); got != 1 {
		t.Errorf("%v pods wait, want 1", got)
	}
	m.CountWaiting(w, -1)
	if after := testutil.CollectAndCount(m.waiting); after != before {
		t.Errorf("there are %d series, and there were %d", after, before)
	}
}
