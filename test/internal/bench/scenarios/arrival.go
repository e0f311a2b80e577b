package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func arrivals(s bench.Settings) []bench.Scenario {
	cpu := atMost(1.25, online.WholeCPU, stencil)
	cpu.In = deploymentBacklog
	rollout := bench.Scenario{
		Name:  "arrival-rollout",
		Title: "Deployments created while Stencil runs",
		Method: fmt.Sprintf("%s, created by the controllers as fast as they can and stamped by the policies. CPU is compared from the start of the process, since that is when it reads a backlog's pods.",
			plain(s)),
		Metrics:    []results.Metric{online.Rate, online.CPU, online.WholeCPU, online.LatencyP50, online.LatencyP99, online.Memory, online.Writes, online.Reused},
		Contenders: []bench.Contender{online.Rollout(stencil, plain(s))},
		Targets:    []results.Target{cpu},
		Rounds:     1,
	}

	const perSecond = 50
	spec := plain(s)
	spec.Pods /= 10
	latency := bench.Scenario{
		Name:    "arrival-latency",
		Title:   fmt.Sprintf("%d Deployment pods a second", perSecond),
		Method:  fmt.Sprintf("%s, created evenly by a client. Timed from the watch event of each pod's creation to that of its bind.", spec),
		Metrics: []results.Metric{online.LatencyP50, online.LatencyP99, online.CPU, online.Memory, online.Writes},
		Contenders: []bench.Contender{
			online.Trickle(stencil, online.Stencil(), spec, perSecond),
			online.Trickle(kube, online.Kube(kubescheduler.Defaults, 0), spec, perSecond),
		},
		Targets: []results.Target{atMost(0.5, online.LatencyP50, kube), atMost(0.5, online.LatencyP99, kube)},
		Rounds:  1,
	}
	return []bench.Scenario{rollout, latency, besideCostlyPods(s)}
}

func besideCostlyPods(s bench.Settings) bench.Scenario {
	work := online.Costly{
		Spec: synthetic.Spec{Nodes: min(s.Nodes, 100), Pods: 40}, PerSecond: 2,
		Waiting: 200, EndsPerSecond: 2, HardNodes: 8, Constraints: 5000,
	}
	return bench.Scenario{
		Name:  "arrival-beside-costly",
		Title: "Ordinary pods beside pods that are costly to judge",
		Method: fmt.Sprintf("%s, created at %d a second. In another namespace %d pods wait for devices, %d pods end each second, one claim takes seconds to search on each of %d nodes, and one pod has %s spread constraints. Timed as arrival-latency is.",
			work.Spec, work.PerSecond, work.Waiting, work.EndsPerSecond, work.HardNodes, count(work.Constraints)),
		Metrics:    []results.Metric{online.LatencyMax, online.LatencyP50, online.Memory},
		Contenders: []bench.Contender{work.Contender(stencil, online.Stencil()), work.Contender(kube, online.Kube(kubescheduler.Defaults, 0))},
		Targets:    []results.Target{atMost(1000, online.LatencyMax), shown(online.LatencyMax, kube)},
		Rounds:     1,
	}
}
