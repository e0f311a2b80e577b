package replay

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const problemsShown = 10

func describe(out io.Writer, nodes []trace.Node, pods []trace.Pod, form trace.Form) {
	var capacity, demand total
	for _, node := range nodes {
		capacity.add(node.Resources, 100)
	}
	var partial, picky int
	for _, pod := range pods {
		demand.add(pod.Resources, pod.Percent(form))
		if pod.Percent(trace.Shared) < 100 {
			partial++
		}
		if len(pod.Models) > 0 {
			picky++
		}
	}
	fmt.Fprintf(out, "%d nodes with %s\n%d pods asking for %s\n", len(nodes), capacity, len(pods), demand)
	fmt.Fprintf(out, "Pods that name GPU models: %d. Pods that want part of a GPU: %d.\n", picky, partial)
	fmt.Fprintf(out, "Synthetic: the %d zones, and %d Deployments that group pods with equal requests.\n", len(sandbox.Zones), len(workloads(pods, form)))
	if form == trace.Shared {
		fmt.Fprintf(out, "Synthetic too: each shared card's %d slots and %d MiB.\n", trace.SlotsPerCard, trace.CardMiB)
	}
}

type total struct{ cpus, gibibytes, gpus float64 }

func (t *total) add(r trace.Resources, gpuPercent int64) {
	t.cpus += float64(r.MilliCPU) / 1000
	t.gibibytes += float64(r.MemoryMiB) / 1024
	t.gpus += float64(r.GPUs*gpuPercent) / 100
}

func (t total) String() string {
	return fmt.Sprintf("%.0f CPUs, %.0f GiB and %.0f GPUs", t.cpus, t.gibibytes, t.gpus)
}

var formNames = map[trace.Form]string{trace.Whole: "whole", trace.Shared: "shared"}

// figures are the rows of the report.
var figures = []struct {
	name  string
	value func(result) string
}{
	{"", func(r result) string { return r.scheduler }},
	{"Pods placed", func(r result) string { return strconv.Itoa(r.Placed) }},
	{"Pods waiting", func(r result) string { return strconv.Itoa(r.Waiting) }},
	{"GPUs are", func(r result) string { return formNames[r.form] }},
	{"GPUs allocated", func(r result) string { return allocated(r.GPUs) }},
	{"CPU allocated", func(r result) string { return allocated(r.CPU) }},
	{"Time to submit", func(r result) string { return seconds(r.submit) }},
	{"Time to the last bind", func(r result) string { return seconds(r.place) }},
	{"Pods bound a second", func(r result) string { return ratio("%.0f", float64(r.Placed), r.place.Seconds()) }},
	{"Scheduler CPU time", used(func(u sandbox.Usage) string { return seconds(u.CPU) })},
	{"Scheduler memory", used(func(u sandbox.Usage) string { return fmt.Sprintf("%d MiB", u.Memory>>20) })},
	{"API writes for each pod", func(r result) string { return ratio("%.2f", r.writes(), float64(r.Placed+r.Waiting)) }},
	{"Decisions from a kept ranking", decisions("reuse")},
	{"  by a flat scan", decisions("scan")},
	{"  by plugins on ranked nodes", decisions("ranked")},
	{"  by a full pass of plugins", decisions("full")},
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func ratio(format string, a, b float64) string {
	if b == 0 {
		return "-"
	}
	return fmt.Sprintf(format, a/b)
}

func allocated(u trace.Use) string {
	return ratio("%.1f%%", 100*float64(u.Allocated), float64(u.Capacity))
}

func used(value func(sandbox.Usage) string) func(result) string {
	return func(r result) string {
		if r.usage == nil {
			return "-"
		}
		return value(*r.usage)
	}
}

func decisions(path string) func(result) string {
	return func(r result) string {
		if r.scheduler != sandbox.StencilName {
			return "-"
		}
		return fmt.Sprintf("%.0f", r.metrics.Sum("stencil_decisions_total", "path", path))
	}
}

// writes takes each scheduler's own count.
func (r result) writes() float64 {
	if r.scheduler == sandbox.StencilName {
		return r.metrics.Sum("stencil_api_writes_total")
	}
	const requests = "rest_client_requests_total"
	return r.metrics.Sum(requests) - r.metrics.Sum(requests, "method", "GET")
}

// report prints the results side by side, and returns the failed checks.
func report(out io.Writer, results []result) error {
	if len(results) == 0 {
		return nil
	}
	fmt.Fprintln(out)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, figure := range figures {
		cells := []string{figure.name}
		for _, r := range results {
			cells = append(cells, figure.value(r))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, r := range results {
		if n := len(r.Problems); n > 0 {
			return fmt.Errorf("the final check of %s found %d problems:\n  %s",
				r.scheduler, n, strings.Join(r.Problems[:min(n, problemsShown)], "\n  "))
		}
	}
	fmt.Fprintln(out, "\nFinal check passed: no node or card is overfull and no waiting pod would fit.")
	return nil
}
