package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// templates is work that leaves Stencil little or nothing to reuse.
func templates(s bench.Settings) []bench.Scenario {
	both := func(name, title string, spec synthetic.Spec) []bench.Scenario {
		backlog := online.Backlog{Spec: spec}
		through := drain(s, name, title, backlog)
		through.Contenders = []bench.Contender{
			backlog.Contender(stencil, online.Stencil()),
			backlog.Contender(kube, online.Kube(kubescheduler.Defaults, liveWindow(s))),
		}
		through.Targets = []results.Target{atLeast(3, online.Rate, kube), atMost(2, online.Memory, kube)}

		const large = "stencil-large"
		alone, from, to := decide(s, name, title, spec, atLeast(50, offline.Rate, kube)), spec, spec
		from.Nodes, to.Nodes = max(s.Nodes/10, s.Pods/20), s.Nodes*10
		alone.Method += fmt.Sprintf(" %s has %s nodes, and %s has %s.", stencilSmall, count(from.Nodes), large, count(to.Nodes))
		alone.Contenders = append(alone.Contenders, offline.Stencil(stencilSmall, from, 0), offline.Stencil(large, to, 0))
		alone.Targets = append(alone.Targets, results.Target{Metric: offline.Time, Contender: large, Against: []string{stencilSmall}, Bound: results.AtMost, Limit: 3})
		return []bench.Scenario{alone, through}
	}

	many, distinct := plain(s), plain(s)
	many.Templates = s.Pods / 5
	distinct.Distinct = true
	return append(both("templates", "Templates of 5 pods", many), both("distinct", "Requests that all differ", distinct)...)
}
