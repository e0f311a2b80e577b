package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

func waiting(s bench.Settings) []bench.Scenario {
	const title, alone = "Pods behind as many that wait", "stencil-none-waiting"
	free := plain(s)
	free.Churn = true
	crowded := free
	crowded.Waiting = s.Pods
	method := fmt.Sprintf("%s, while %s more fit nowhere and nodes join, change and leave", crowded, count(crowded.Waiting))

	return []bench.Scenario{{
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
