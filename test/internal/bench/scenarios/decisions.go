package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func decisions(s bench.Settings) []bench.Scenario {
	spec := plain(s)
	deployments := decide(s, "deployments", "Deployment pods", spec, atLeast(200, offline.Rate, kube), shown(offline.Rate, kubeBatching))
	deployments.Contenders = append(deployments.Contenders,
		offline.Kube(kubeBatching, spec, kubescheduler.Batching, s.Window),
		once(offline.Kube("kube-all-nodes", spec, kubescheduler.AllNodes, s.Window)))
	deployments.Method += groupedForBatching + " kube-all-nodes scores every node, as Stencil does."

	spec.Owner = synthetic.Job
	jobs := decide(s, "jobs", "Job pods", spec, atLeast(50, offline.Rate, kube, kubeBatching))
	jobs.Contenders = append(jobs.Contenders, offline.Kube(kubeBatching, spec, kubescheduler.Batching, s.Window))
	jobs.Method += groupedForBatching

	deployments.QuickRounds, jobs.QuickRounds = 1, 1
	return []bench.Scenario{deployments, jobs}
}

const groupedForBatching = " kube-batching has default spreading off and gets the pods template by template, or it could not batch."

var decisionMetrics = []results.Metric{offline.Rate, offline.Time, offline.Placed, offline.Victims, offline.Reused, offline.Allocated, offline.Heap}

// decide sets Stencil beside kube-scheduler's defaults, with no API server.
func decide(s bench.Settings, name, title string, spec synthetic.Spec, targets ...results.Target) bench.Scenario {
	method := fmt.Sprintf("%s. Timed: queueing, deciding and confirming each pod.", spec)
	switch {
	case s.Window > 0 && spec.Claims != synthetic.NoClaims:
		method += fmt.Sprintf(" kube-scheduler runs for %s, from the first pod.", s.Window)
	case s.Window > 0:
		method += fmt.Sprintf(" kube-scheduler runs for %s, from where %d%% of them are placed.", s.Window, offline.HeadStartPercent)
	}
	return bench.Scenario{
		Name:       "decide-" + name,
		Title:      title + ", no API server",
		Method:     method,
		Metrics:    decisionMetrics,
		Contenders: []bench.Contender{offline.Stencil(stencil, spec, 0), offline.Kube(kube, spec, kubescheduler.Defaults, s.Window)},
		Targets:    targets,
		Rounds:     3,
		Isolated:   true,
	}
}
