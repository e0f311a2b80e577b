package scenarios

import (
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
		return []bench.Scenario{decide(s, name, title, spec, atLeast(3, offline.Rate, kube)), through}
	}

	many, distinct := plain(s), plain(s)
	many.Templates = s.Pods / 5
	distinct.Distinct = true
	return append(both("templates", "Templates of 5 pods", many), both("distinct", "Requests that all differ", distinct)...)
}
