package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func scale(s bench.Settings) []bench.Scenario {
	const small, warmUp = stencilSmall, 2
	from := synthetic.Spec{Nodes: s.Nodes / 10, Placed: s.Nodes, Pods: min(s.Pods, 2*s.Nodes)}
	to := synthetic.Spec{Nodes: s.Nodes * 10, Placed: s.Nodes * 30, Pods: from.Pods}
	return []bench.Scenario{{
		Name:  "decide-scale",
		Title: "A hundred times the nodes, no API server",
		Method: fmt.Sprintf("%s, where %s pods of those templates run; %s has %s nodes and %s running pods. The first %d pods of each template, which build its ranking, are timed apart.",
			to, count(to.Placed), small, count(from.Nodes), count(from.Placed), warmUp),
		Metrics:    []results.Metric{offline.Time, offline.WarmUp, offline.Reused, offline.Allocated, offline.Heap},
		Contenders: []bench.Contender{offline.Stencil(stencil, to, warmUp), offline.Stencil(small, from, warmUp)},
		Targets:    []results.Target{atMost(2, offline.Time, small)},
		Rounds:     3, QuickRounds: 1,
		Isolated: true,
	}}
}
