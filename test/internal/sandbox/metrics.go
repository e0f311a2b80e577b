package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape of a process, by metric name.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes Stencil, kube-scheduler or the API server.
func (p *Process) Metrics(ctx context.Context) (Metrics, error) {
	if p.metrics == nil {
		return nil, fmt.Errorf("%s serves no metrics", p.Name)
	}
	text, err := p.metrics.get(ctx, "/metrics")
	if err != nil {
		return nil, fmt.Errorf("scraping %s: %w", p.Name, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

// Books returns what a Stencil holds to be true of the cluster.
func (p *Process) Books(ctx context.Context) (string, error) {
	if p.metrics == nil {
		return "", fmt.Errorf("%s keeps no books", p.Name)
	}
	text, err := p.metrics.get(ctx, "/debug/books")
	return string(text), err
}

// Sum adds up the series of a metric that have the given labels, which are
// written as name, value, name, value. Of a histogram it takes the count.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, series := range m[name].GetMetric() {
		if hasLabels(series, labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

func hasLabels(series *dto.Metric, labels []string) bool {
	for want := range slices.Chunk(labels, 2) {
		matches := func(l *dto.LabelPair) bool { return l.GetName() == want[0] && l.GetValue() == want[1] }
		if !slices.ContainsFunc(series.GetLabel(), matches) {
			return false
		}
	}
	return true
}
