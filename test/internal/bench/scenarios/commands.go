package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

func commands(s bench.Settings) []bench.Scenario {
	const kubectl, tenth, fromPods = "kubectl", "stencil-tenth", "stencil-each-pod"
	inquiry := &live.Inquiry{Spec: workload.Spec{Nodes: s.Nodes, Placed: 10*s.Nodes - 40, Pods: 20, Waiting: 20}}
	large := workload.Spec{Nodes: s.Nodes, Pods: 30 * s.Nodes}
	small := workload.Spec{Nodes: s.Nodes / 10, Pods: 30 * (s.Nodes / 10)}
	return []bench.Scenario{{
		Name:  "cli-why",
		Title: "Why a pod waits",
		Method: fmt.Sprintf(`"stencil why" for a pod that fits nowhere, beside "kubectl get pods -A -o json", on %s nodes with %s pods. Each is timed from its start to its end.`,
			count(s.Nodes), count(10*s.Nodes)),
		Metrics:    []report.Metric{live.Seconds, live.Memory},
		Contenders: []bench.Contender{inquiry.Why(stencil), once(inquiry.Kubectl(kubectl))},
		Targets:    []report.Target{atMost(1, live.Seconds, kubectl)},
		Rounds:     3,
		Teardown:   inquiry.Close,
	}, {
		Name:  "cli-simulate",
		Title: "A simulation from files",
		Method: fmt.Sprintf(`"stencil simulate" of %s, from its start to its end. %s has a tenth of the nodes and pods, and %s reads every pod from the file.`,
			large, tenth, fromPods),
		Metrics:    []report.Metric{live.Seconds, live.Memory},
		Contenders: []bench.Contender{live.Simulate(stencil, large, false), live.Simulate(tenth, small, false), once(live.Simulate(fromPods, large, true))},
		Targets:    []report.Target{atMost(10, live.Seconds), atMost(10, live.Seconds, tenth), atMost(10, live.Memory, tenth)},
		Rounds:     3,
	}, {
		Name:       "cli-events",
		Title:      "Events during a backlog",
		Method:     fmt.Sprintf(`"stencil events -o json" prints a line for each of %s, while Stencil binds them as fast as it can.`, plain(s)),
		Metrics:    []report.Metric{live.KeptPace, live.Lag, live.Rate},
		Contenders: []bench.Contender{live.Events(stencil, plain(s))},
		Targets:    []report.Target{atLeast(0.95, live.KeptPace)},
		Rounds:     1,
	}}
}
