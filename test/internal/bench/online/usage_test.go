package online

import (
	"context"
	"fmt"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// counting is a scheduler whose count of writes rises by one with each scrape.
func counting(writes float64) func(context.Context) (sandbox.Metrics, error) {
	return func(context.Context) (sandbox.Metrics, error) {
		posts := &dto.Metric{Label: []*dto.LabelPair{{Name: new("method"), Value: new("POST")}}, Counter: &dto.Counter{Value: new(writes)}}
		writes++
		return sandbox.Metrics{"rest_client_requests_total": {Metric: []*dto.Metric{posts}}}, nil
	}
}

func TestACountOfWritesMayTrailTheWatch(t *testing.T) {
	metrics, err := awaitWrites(t.Context(), counting(58), 60, time.Hour)
	if got := writesSent(metrics); err != nil || got != 60 {
		t.Errorf("got %v writes and %v, want 60", got, err)
	}
}

func TestACountOfWritesThatStaysShortIsAnError(t *testing.T) {
	_, err := awaitWrites(t.Context(), counting(58), 60, -time.Second)
	if got, want := fmt.Sprint(err), "it counts 58 writes for 60 bound pods"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
