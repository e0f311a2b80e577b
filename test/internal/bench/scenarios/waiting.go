package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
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
		Targets:    []report.Target{atLeast(0.9, offline.Rate, alone)},
		Rounds:     5,
		Isolated:   true,
	}, {
		Name:    "backlog-waiting",
		Title:   title + ", through the API server",
		Method:  fmt.Sprintf("%s, %d changes a second. The baseline has the same churn.", method, live.NodeChangesPerSecond),
		Metrics: backlogMetrics,
		Contenders: []bench.Contender{
			live.Backlog{Spec: crowded}.Contender(stencil, live.Stencil()),
			live.Backlog{Spec: free}.Contender(alone, live.Stencil()),
		},
		Targets: []report.Target{atLeast(0.9, live.Rate, alone)},
		Rounds:  2,
	}}
}
