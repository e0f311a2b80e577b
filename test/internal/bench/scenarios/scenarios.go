// Package scenarios lists what the benchmarks measure, and the targets. To add a
// topic, write a file that returns its scenarios and name it in All.
package scenarios

import (
	"slices"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

// All returns every scenario, in the order in which they run.
func All(s bench.Settings) []bench.Scenario {
	return slices.Concat(
		decisions(s),
		scale(s),
		backlogs(s),
		arrivals(s),
		constraints(s),
		templates(s),
		waiting(s),
		preemption(s),
		gangs(s),
		traces(s),
		gpuLock(),
		shards(s),
		admission(s),
		commands(s),
	)
}

// The contenders that recur.
const (
	stencil      = "stencil"
	kube         = "kube"
	kubeBatching = "kube-batching"
	bindOnly     = "bind-only"
)

// plain is the work that most scenarios vary: a backlog of Deployment pods.
func plain(s bench.Settings) workload.Spec {
	return workload.Spec{Nodes: s.Nodes, Pods: s.Pods}
}

// atLeast wants Stencil's figure to reach the limit, or that multiple of the
// best baseline's.
func atLeast(limit float64, metric report.Metric, baselines ...string) report.Target {
	return report.Target{Metric: metric, Contender: stencil, Against: baselines, Bound: report.AtLeast, Limit: limit}
}

func atMost(limit float64, metric report.Metric, baselines ...string) report.Target {
	return report.Target{Metric: metric, Contender: stencil, Against: baselines, Bound: report.AtMost, Limit: limit}
}

// shown is a ratio with no target.
func shown(metric report.Metric, baseline string) report.Target {
	return report.Target{Metric: metric, Contender: stencil, Against: []string{baseline}}
}

func once(contender bench.Contender) bench.Contender {
	contender.Once = true
	return contender
}

var count = report.Count
