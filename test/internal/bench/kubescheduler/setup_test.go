package kubescheduler

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestBatched(t *testing.T) {
	for name, tc := range map[string]struct {
		setup        Setup
		used, noHint float64
		want         float64
		wantErr      bool
	}{
		"batching that placed most pods is at work":   {setup: Batching, used: 180, noHint: 20, want: 90},
		"batching that placed few is no baseline":     {setup: Batching, used: 20, noHint: 180, want: 10, wantErr: true},
		"batching with no attempts is no baseline":    {setup: Batching, wantErr: true},
		"the defaults are not expected to batch pods": {setup: Defaults, noHint: 200},
	} {
		t.Run(name, func(t *testing.T) {
			attempts := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "scheduler_batch_attempts_total"}, []string{"result"})
			attempts.WithLabelValues("hint_used").Add(tc.used)
			attempts.WithLabelValues("no_hint").Add(tc.noHint)
			registry := prometheus.NewRegistry()
			registry.MustRegister(attempts)
			families, err := registry.Gather()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := tc.setup.Batched(families); got != tc.want || (err != nil) != tc.wantErr {
				t.Errorf("got %v%% and error %v, want %v%% and an error: %v", got, err, tc.want, tc.wantErr)
			}
		})
	}
}
