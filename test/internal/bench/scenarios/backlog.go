package scenarios

import (
	"fmt"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/peer"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

// deploymentBacklog is the scenario that others are compared with.
const deploymentBacklog = "backlog-deployments"

func backlogs(s bench.Settings) []bench.Scenario {
	withBatching := func(name, title string, backlog live.Backlog) bench.Scenario {
		scenario := drain(s, name, title, backlog,
			atLeast(0.8, live.Rate, bindOnly), shown(live.Rate, kube), shown(live.Rate, kubeBatching),
			atMost(1.1, live.Writes), atMost(1, live.Memory, kube, kubeBatching))
		scenario.Contenders = append(scenario.Contenders, once(backlog.Contender(kubeBatching, live.Kube(peer.Batching, liveWindow(s)))))
		scenario.Method += groupedForBatching
		return scenario
	}

	backlog := live.Backlog{Spec: plain(s), Rest: 6 * time.Second}
	deployments := withBatching("deployments", "Deployment pods", backlog)
	deployments.Method += fmt.Sprintf(" Rest is %s, once as long has passed since the last bind.", backlog.Rest)
	deployments.Targets = append(deployments.Targets, atMost(0, live.RestWrites))
	deployments.Rounds, deployments.QuickRounds = 3, 1

	backlog = live.Backlog{Spec: plain(s)}
	backlog.Spec.Owner = workload.Job
	return []bench.Scenario{deployments, withBatching("jobs", "Job pods", backlog)}
}

// liveWindow is longer than the window with no API server, since kube-scheduler
// begins it with a cold connection and the garbage of its start.
func liveWindow(s bench.Settings) time.Duration { return 3 * s.Window }

var backlogMetrics = []report.Metric{
	live.Rate, live.Bound, live.Victims, live.CPU, live.WholeCPU, live.Memory, live.Writes, live.RestWrites, live.InFlight, live.Reused,
}

// drain sets Stencil beside the bindings-only client and kube-scheduler's
// defaults, through the API server.
func drain(s bench.Settings, name, title string, backlog live.Backlog, targets ...report.Target) bench.Scenario {
	method := fmt.Sprintf("%s wait for the scheduler to start. Timed from the first bind to the last.", backlog.Spec)
	if s.Window > 0 {
		method += fmt.Sprintf(" kube-scheduler is stopped after %s.", liveWindow(s))
	}
	return bench.Scenario{
		Name:    "backlog-" + name,
		Title:   title + ", through the API server",
		Method:  method,
		Metrics: backlogMetrics,
		Contenders: []bench.Contender{
			backlog.Contender(stencil, live.Stencil()),
			backlog.Contender(bindOnly, live.BindOnly()),
			once(backlog.Contender(kube, live.Kube(peer.Defaults, liveWindow(s)))),
		},
		Targets: targets,
		Rounds:  1,
	}
}
