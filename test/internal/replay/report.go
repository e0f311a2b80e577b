package replay

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/cluster"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const problemsShown = 10

func describe(out io.Writer, nodes []trace.Node, pods []trace.Pod, workloads int) {
	capacity, demand := amounts{}, amounts{}
	for _, node := range nodes {
		capacity.add(amountsOf(resourceList(node.Resources)))
	}
	var partial, picky int
	for _, pod := range pods {
		demand.add(amountsOf(resourceList(pod.Resources)))
		if pod.GPUs > 0 && pod.GPUMilli < 1000 {
			partial++
		}
		if len(pod.Models) > 0 {
			picky++
		}
	}
	fmt.Fprintf(out, "%d nodes with %s\n%d pods asking for %s\n", len(nodes), capacity, len(pods), demand)
	fmt.Fprintf(out, "%d pods name GPU models; %d want part of a GPU and count as a whole one.\n", picky, partial)
	fmt.Fprintf(out, "Synthetic: the %d zones, and %d Deployments that group pods with equal requests.\n", len(cluster.Zones), workloads)
}

func (a amounts) String() string {
	return fmt.Sprintf("%.0f CPUs, %d GiB and %d GPUs", float64(a[v1.ResourceCPU])/1000, a[v1.ResourceMemory]>>30, a[gpuResource])
}

// figures are the rows of the report.
var figures = []struct {
	name  string
	value func(result) string
}{
	{"", func(r result) string { return r.scheduler }},
	{"Pods placed", func(r result) string { return strconv.Itoa(r.placed) }},
	{"Pods waiting", func(r result) string { return strconv.Itoa(r.waiting) }},
	{"GPUs allocated", allocated(gpuResource)},
	{"CPU allocated", allocated(v1.ResourceCPU)},
	{"Time to submit", func(r result) string { return seconds(r.submit) }},
	{"Time to the last bind", func(r result) string { return seconds(r.place) }},
	{"Pods bound a second", func(r result) string { return ratio("%.0f", float64(r.placed), r.place.Seconds()) }},
	{"Scheduler CPU time", used(func(u cluster.Usage) string { return seconds(u.CPU) })},
	{"Scheduler memory", used(func(u cluster.Usage) string { return fmt.Sprintf("%d MiB", u.Memory>>20) })},
	{"API writes for each pod", func(r result) string { return ratio("%.2f", r.writes(), float64(r.placed+r.waiting)) }},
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

func allocated(name v1.ResourceName) func(result) string {
	return func(r result) string { return ratio("%.1f%%", 100*float64(r.used[name]), float64(r.capacity[name])) }
}

func used(value func(cluster.Usage) string) func(result) string {
	return func(r result) string {
		if r.usage == nil {
			return "-"
		}
		return value(*r.usage)
	}
}

func decisions(path string) func(result) string {
	return func(r result) string {
		if r.scheduler != cluster.StencilName {
			return "-"
		}
		return fmt.Sprintf("%.0f", r.metrics.Sum("stencil_decisions_total", "path", path))
	}
}

// writes takes each scheduler's own count.
func (r result) writes() float64 {
	if r.scheduler == cluster.StencilName {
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
		if n := len(r.problems); n > 0 {
			return fmt.Errorf("the final check of %s found %d problems:\n  %s",
				r.scheduler, n, strings.Join(r.problems[:min(n, problemsShown)], "\n  "))
		}
	}
	fmt.Fprintln(out, "\nFinal check passed: no node is overfull and no waiting pod would fit.")
	return nil
}
