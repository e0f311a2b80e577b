package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

func preemption(s bench.Settings) []bench.Scenario {
	const title = "Preemption on a full cluster"
	spec := plain(s)
	spec.Full, spec.Pods = true, s.Pods/10
	backlog := online.Backlog{Spec: spec}
	// kube-scheduler evicts for the whole queue before it binds the first pod, so
	// a window would show it no rate at all.
	method := fmt.Sprintf("%s, each filled by 4 pods of low priority, so that each pod has to evict one. Both schedulers run until the last is bound.", spec)

	return []bench.Scenario{{
		Name:       "decide-preemption",
		Title:      title + ", no API server",
		Method:     method,
		Metrics:    decisionMetrics,
		Contenders: []bench.Contender{offline.Stencil(stencil, spec, 0), once(offline.Kube(kube, spec, kubescheduler.Defaults, 0))},
		Targets:    []results.Target{atLeast(5, offline.Rate, kube)},
		Rounds:     3,
		Isolated:   true,
	}, {
		Name:       "backlog-preemption",
		Title:      title + ", through the API server",
		Method:     method,
		Metrics:    backlogMetrics,
		Contenders: []bench.Contender{backlog.Contender(stencil, online.Stencil()), once(backlog.Contender(kube, online.Kube(kubescheduler.Defaults, 0)))},
		Targets:    []results.Target{atLeast(5, online.Rate, kube)},
		Rounds:     1,
	}}
}
