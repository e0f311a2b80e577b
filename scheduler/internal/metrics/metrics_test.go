package metrics

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestAQueueInWhichNoPodWaitsLeavesNoSeries(t *testing.T) {
	m := New(nil)
	before := testutil.CollectAndCount(m.waiting)
	m.CountWaiting("Queued", "run-17", 2)
	m.CountWaiting("Queued", "run-17", -1)
	if got := testutil.ToFloat64(m.waiting.WithLabelValues("Queued", "run-17")); got != 1 {
		t.Errorf("%v pods wait, want 1", got)
	}
	m.CountWaiting("Queued", "run-17", -1)
	if after := testutil.CollectAndCount(m.waiting); after != before {
		t.Errorf("there are %d series, and there were %d", after, before)
	}
}
