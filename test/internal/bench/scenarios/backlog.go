package scenarios

import (
	"fmt"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// deploymentBacklog is the scenario that others are compared with.
const deploymentBacklog = "backlog-deployments"

func backlogs(s bench.Settings) []bench.Scenario {
	withBatching := func(name, title string, backlog online.Backlog) bench.Scenario {
		scenario := drain(s, name, title, backlog,
			atLeast(0.9, online.Rate, bindOnly), shown(online.Rate, kube), shown(online.Rate, kubeBatching),
			atMost(1.1, online.Writes), atMost(1, online.Memory, kube, kubeBatching))
		scenario.Contenders = append(scenario.Contenders, once(backlog.Contender(kubeBatching, online.Kube(kubescheduler.Batching, liveWindow(s)))))
		scenario.Method += groupedForBatching
		return scenario
	}

	backlog := online.Backlog{Spec: plain(s), Rest: 6 * time.Second}
	deployments := withBatching("deployments", "Deployment pods", backlog)
	deployments.Method += fmt.Sprintf(" Rest is %s, once as long has passed since the last bind.", backlog.Rest)
	deployments.Targets = append(deployments.Targets, atMost(0, online.RestWrites))
	deployments.Rounds, deployments.QuickRounds = 3, 1

	backlog = online.Backlog{Spec: plain(s)}
	backlog.Spec.Owner = synthetic.Job
	return []bench.Scenario{deployments, withBatching("jobs", "Job pods", backlog)}
}

// liveWindow is longer than the window with no API server, since kube-scheduler
// begins it with a cold connection and the garbage of its start.
func liveWindow(s bench.Settings) time.Duration { return 3 * s.Window }

var backlogMetrics = []results.Metric{
	online.Rate, online.Bound, online.Victims, online.CPU, online.WholeCPU, online.Memory, online.Writes, online.RestWrites, online.InFlight, online.Reused,
}

// drain sets Stencil beside the bindings-only client and kube-scheduler's
// defaults, through the API server.
func drain(s bench.Settings, name, title string, backlog online.Backlog, targets ...results.Target) bench.Scenario {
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
			backlog.Contender(stencil, online.Stencil()),
			backlog.Contender(bindOnly, online.BindOnly()),
			once(backlog.Contender(kube, online.Kube(kubescheduler.Defaults, liveWindow(s)))),
		},
		Targets: targets,
		Rounds:  1,
	}
}
