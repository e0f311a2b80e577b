package timeline

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// group is the jobs of one row of the table.
type group struct {
	name  string
	match func(trace.Job) bool
}

func sized(name string, from, to int) group {
	return group{name, func(job trace.Job) bool { return from <= job.GPUs && job.GPUs <= to }}
}

func (s Setup) groups() []group {
	groups := []group{
		{"All", anyJob}, sized("1 GPU", 1, 1), sized("2 to 7 GPUs", 2, 7), sized("8 GPUs", 8, 8), sized("9 to 32 GPUs", 9, 32),
		{"Above 32 GPUs", func(job trace.Job) bool { return job.GPUs > 32 }},
	}
	for _, tenant := range s.Nodes.Tenants() {
		groups = append(groups, group{"Tenant " + tenant, func(job trace.Job) bool { return job.Tenant == tenant }})
	}
	return groups
}

var (
	layoutWords    = map[Layout]string{Own: "own nodes", Shared: "one cluster"}
	knowledgeWords = map[Knowledge]string{
		Exact: "exact deadlines", Limits: "deadlines 1 to 5 times too long", Guesses: "estimates 1 to 5 times too long",
		Requested: "the requested times", None: "no estimates",
	}
)

// Title names a history in a layout, with some knowledge.
func Title(history string, layout Layout, knowledge Knowledge) string {
	return fmt.Sprintf("%s, %s, %s", history, layoutWords[layout], knowledgeWords[knowledge])
}

func describe(out io.Writer, h *trace.History) {
	fmt.Fprintf(out, "%s: %s jobs over %s, which need %s GPU hours. Tenants: %d. Nodes of %d GPUs: %d.\n",
		h.Name, results.Count(len(h.Jobs)), span(h.Jobs[len(h.Jobs)-1].Arrival), figure(h.GPUSeconds()/3600),
		len(h.Nodes), h.NodeGPUs, h.Nodes.Total())
	for _, note := range h.Notes {
		fmt.Fprintln(out, note)
	}
	fmt.Fprintln(out, "Synthetic: the Jobs, gangs and queues, CPUs and memory, and all deadlines and estimates but requested times.")
}

func span(d time.Duration) string {
	switch {
	case d >= 24*time.Hour:
		return fmt.Sprintf("%.1f days", d.Hours()/24)
	case d >= time.Hour:
		return fmt.Sprintf("%.1f hours", d.Hours())
	default:
		return d.Round(time.Second).String()
	}
}

// figure spares the reader the digits of what is next to nothing.
func figure(value float64) string {
	if 0 < value && value < 0.001 {
		return "<0.001"
	}
	return results.Number(value)
}

// writeTable has a column for each outcome, all of one setup.
func writeTable(out io.Writer, outcomes []Outcome) error {
	s := outcomes[0].Setup
	fmt.Fprintf(out, "\n%s\n\n", Title(s.Name, s.Layout, s.Knowledge))
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	row := func(label, jobs string, cell func(i int) string) {
		cells := []string{label, jobs}
		for i := range outcomes {
			cells = append(cells, cell(i))
		}
		fmt.Fprintln(table, "  "+strings.Join(cells, "\t"))
	}

	samples := make([]results.Sample, len(outcomes))
	for i, outcome := range outcomes {
		samples[i] = outcome.Sample()
	}
	row("", "jobs", func(i int) string { return string(outcomes[i].Policy) })
	for _, metric := range Metrics {
		if _, ok := samples[0][metric.Name]; ok {
			row(metric.Label, "", func(i int) string { return figure(samples[i][metric.Name]) })
		}
	}
	row("Waits, s: mean / median / p99", "", func(int) string { return "" })
	for _, g := range s.groups() {
		if jobs := len(s.jobsWhere(g.match)); jobs > 0 {
			row("  "+g.name, results.Count(jobs), func(i int) string { return spread(outcomes[i].waits(g.match)) })
		}
	}
	return table.Flush()
}

func spread(waits []float64) string {
	return fmt.Sprintf("%s / %s / %s", results.Number(mean(waits)), results.Number(results.Quantile(waits, 0.5)), results.Number(results.Quantile(waits, 0.99)))
}

// panels returns the chart's panels for the outcomes of one setup.
func panels(outcomes []Outcome) (panels []results.Scenario) {
	var series []results.Series
	for _, outcome := range outcomes {
		series = append(series, results.Series{Contender: string(outcome.Policy), Samples: []results.Sample{outcome.Sample()}})
	}
	s := outcomes[0].Setup
	for _, metric := range []results.Metric{MeanWait, LargeWait, Idle, Lost} {
		panels = append(panels, results.Scenario{Title: Title(s.Name, s.Layout, s.Knowledge), Metrics: []results.Metric{metric}, Series: series})
	}
	return panels
}
