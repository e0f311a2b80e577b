package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/peer"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
)

func arrivals(s bench.Settings) []bench.Scenario {
	cpu := atMost(1.25, live.WholeCPU, stencil)
	cpu.In = deploymentBacklog
	rollout := bench.Scenario{
		Name:  "arrival-rollout",
		Title: "Deployments created while Stencil runs",
		Method: fmt.Sprintf("%s, created by the controllers as fast as they can and stamped by the policies. CPU is compared from the start of the process, since that is when it reads a backlog's pods.",
			plain(s)),
		Metrics:    []report.Metric{live.Rate, live.CPU, live.WholeCPU, live.LatencyP50, live.LatencyP99, live.Memory, live.Writes, live.Reused},
		Contenders: []bench.Contender{live.Rollout(stencil, plain(s))},
		Targets:    []report.Target{cpu},
		Rounds:     1,
	}

	const perSecond = 50
	spec := plain(s)
	spec.Pods /= 10
	latency := bench.Scenario{
		Name:    "arrival-latency",
		Title:   fmt.Sprintf("%d Deployment pods a second", perSecond),
		Method:  fmt.Sprintf("%s, created evenly by a client. Timed from the watch event of each pod's creation to that of its bind.", spec),
		Metrics: []report.Metric{live.LatencyP50, live.LatencyP99, live.CPU, live.Memory, live.Writes},
		Contenders: []bench.Contender{
			live.Trickle(stencil, live.Stencil(), spec, perSecond),
			live.Trickle(kube, live.Kube(peer.Defaults, 0), spec, perSecond),
		},
		Targets: []report.Target{atMost(0.5, live.LatencyP50, kube), atMost(0.5, live.LatencyP99, kube)},
		Rounds:  1,
	}
	return []bench.Scenario{rollout, latency}
}
