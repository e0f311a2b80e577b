// Package results holds the results of a benchmark run, judges them against
// their targets, and writes them as text, Markdown, JSON and an SVG chart.
package results

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Report is one run of the benchmarks.
type Report struct {
	Command string    `json:"command"`
	Machine string    `json:"machine"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Caveats say how the run differs from the one that the targets are set for.
	Caveats   []string   `json:"caveats,omitempty"`
	Scenarios []Scenario `json:"scenarios"`
	LeftOut   LeftOut    `json:"leftOut,omitempty"`
}

// LeftOut has the names of the scenarios that cannot run, by the reason.
type LeftOut map[string][]string

// String is a list for each reason, as text and as Markdown.
func (l LeftOut) String() string {
	var text strings.Builder
	for _, reason := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(&text, "\nLeft out: %s\n- %s\n", reason, strings.Join(l[reason], "\n- "))
	}
	return text.String()
}

// Scenario is what the contenders measured on one kind of work.
type Scenario struct {
	Name   string `json:"name"`
	Title  string `json:"title"`
	Method string `json:"method"`
	// Metrics are in the order in which they are shown. The first is charted.
	Metrics  []Metric  `json:"metrics"`
	Series   []Series  `json:"series"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Seconds  float64   `json:"seconds"`
}

// Metric is a quantity that a run measures.
type Metric struct {
	Name string `json:"name"`
	// Label is how people read it, unit included.
	Label string `json:"label"`
}

// Sample holds the figures of one run, by the metric's name.
type Sample map[string]float64

// Set records one figure.
func (s Sample) Set(metric Metric, value float64) { s[metric.Name] = value }

// Series is one contender's samples, one for each round.
type Series struct {
	Contender string   `json:"contender"`
	Samples   []Sample `json:"samples"`
	// Failure is why a run failed. A contender that failed is not judged.
	Failure string `json:"failure,omitempty"`
}

func (s Series) values(metric Metric) []float64 {
	var values []float64
	for _, sample := range s.Samples {
		if value, ok := sample[metric.Name]; ok {
			values = append(values, value)
		}
	}
	return values
}

// measured returns the metrics that at least one contender has a figure for.
func (s Scenario) measured() []Metric {
	return slices.DeleteFunc(slices.Clone(s.Metrics), func(metric Metric) bool {
		return !slices.ContainsFunc(s.Series, func(series Series) bool { return len(series.values(metric)) > 0 })
	})
}

// Failures counts the contenders whose run failed.
func (r *Report) Failures() int {
	failures := 0
	for _, scenario := range r.Scenarios {
		for _, series := range scenario.Series {
			if series.Failure != "" {
				failures++
			}
		}
	}
	return failures
}

// WriteJSON writes every sample and verdict.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
