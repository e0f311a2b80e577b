package scenarios

import (
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/peer"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

// templates is work that leaves Stencil little or nothing to reuse.
func templates(s bench.Settings) []bench.Scenario {
	both := func(name, title string, spec workload.Spec) []bench.Scenario {
		backlog := live.Backlog{Spec: spec}
		through := drain(s, name, title, backlog)
		through.Contenders = []bench.Contender{
			backlog.Contender(stencil, live.Stencil()),
			backlog.Contender(kube, live.Kube(peer.Defaults, liveWindow(s))),
		}
		through.Targets = []report.Target{atLeast(3, live.Rate, kube), atMost(2, live.Memory, kube)}
		return []bench.Scenario{decide(s, name, title, spec, atLeast(3, offline.Rate, kube)), through}
	}

	many, distinct := plain(s), plain(s)
	many.Templates = s.Pods / 5
	distinct.Distinct = true
	return append(both("templates", "Templates of 5 pods", many), both("distinct", "Requests that all differ", distinct)...)
}
