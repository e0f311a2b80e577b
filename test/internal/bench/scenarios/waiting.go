package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func waiting(s bench.Settings) []bench.Scenario {
	const title, alone = "Pods behind as many that wait", "stencil-none-waiting"
	free := plain(s)
	free.Churn = true
	crowded := free
	crowded.Waiting = s.Pods
	method := fmt.Sprintf("%s, while %s more fit nowhere and nodes join, change and leave", crowded, count(crowded.Waiting))

	return []bench.Scenario{besidePlans(s), {
		Name:       "decide-waiting",
		Title:      title + ", no API server",
		Method:     fmt.Sprintf("%s, one change for every %d pods. The baseline has the same churn.", method, offline.PodsPerNodeChange),
		Metrics:    decisionMetrics,
		Contenders: []bench.Contender{offline.Stencil(stencil, crowded, 0), offline.Stencil(alone, free, 0)},
		Targets:    []results.Target{atLeast(0.9, offline.Rate, alone)},
		Rounds:     5,
		Isolated:   true,
	}, {
		Name:    "backlog-waiting",
		Title:   title + ", through the API server",
		Method:  fmt.Sprintf("%s, %d changes a second. The baseline has the same churn.", method, online.NodeChangesPerSecond),
		Metrics: backlogMetrics,
		Contenders: []bench.Contender{
			online.Backlog{Spec: crowded}.Contender(stencil, online.Stencil()),
			online.Backlog{Spec: free}.Contender(alone, online.Stencil()),
		},
		Targets: []results.Target{atLeast(0.9, online.Rate, alone)},
		Rounds:  2,
	}}
}

func besidePlans(s bench.Settings) bench.Scenario {
	const alone = "stencil-none-waiting"
	free := plain(s)
	free.Churn, free.Draining = true, true
	crowded := free
	crowded.StarvingGangs = max(1, s.Pods/10)
	return bench.Scenario{
		Name:  "decide-beside-plans",
		Title: "Pods beside gangs that have planned starts, no API server",
		Method: fmt.Sprintf("%s, after %s gangs of %d, %d to a namespace, have waited %s for pods with deadlines on a tenth of the nodes. "+
			"The rate is cut by the share of the next %s that those gangs take of the loop. Nodes join, change and leave, as in the baseline.",
			crowded, count(crowded.StarvingGangs), synthetic.WaitingGangSize, synthetic.GangsPerQueue, offline.PlanningSpan, offline.PlanningSpan),
		Metrics:    []results.Metric{offline.Rate, offline.Upkeep, offline.Planned},
		Contenders: []bench.Contender{offline.BesidePlans(stencil, crowded), offline.BesidePlans(alone, free)},
		Targets:    []results.Target{atLeast(0.9, offline.Rate, alone)},
		Rounds:     5,
		Isolated:   true,
	}
}
