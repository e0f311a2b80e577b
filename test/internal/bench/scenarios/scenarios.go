// Package scenarios lists what the benchmarks measure, and the targets. To add a
// topic, write a file that returns its scenarios and name it in All.
package scenarios

import (
	"slices"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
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
		untidy(s),
		waiting(s),
		preemption(s),
		takeovers(s),
		gangs(s),
		topology(s),
		queues(s),
		traces(s),
		replays(s),
		gpuLock(),
		sharing(s),
		shards(s),
		admission(s),
		commands(s),
		schedulerPerf(s),
		memory(s),
	)
}

// The contenders that recur.
const (
	stencil      = "stencil"
	stencilSmall = "stencil-small"
	kube         = "kube"
	kubeBatching = "kube-batching"
	bindOnly     = "bind-only"
)

// plain is the work that most scenarios vary: a backlog of Deployment pods.
func plain(s bench.Settings) synthetic.Spec {
	return synthetic.Spec{Nodes: s.Nodes, Pods: s.Pods}
}

// atLeast wants Stencil's figure to reach the limit, or that multiple of the
// best baseline's.
func atLeast(limit float64, metric results.Metric, baselines ...string) results.Target {
	return results.Target{Metric: metric, Contender: stencil, Against: baselines, Bound: results.AtLeast, Limit: limit}
}

func atMost(limit float64, metric results.Metric, baselines ...string) results.Target {
	return results.Target{Metric: metric, Contender: stencil, Against: baselines, Bound: results.AtMost, Limit: limit}
}

// shown is a ratio with no target.
func shown(metric results.Metric, baseline string) results.Target {
	return results.Target{Metric: metric, Contender: stencil, Against: []string{baseline}}
}

func once(contender bench.Contender) bench.Contender {
	contender.Once = true
	return contender
}

var count = results.Count
