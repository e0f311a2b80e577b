package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func commands(s bench.Settings) []bench.Scenario {
	const kubectl, tenth, fromPods = "kubectl", "stencil-tenth", "stencil-each-pod"
	inquiry := &online.Inquiry{Spec: synthetic.Spec{Nodes: s.Nodes, Placed: 10*s.Nodes - 40, Pods: 20, Waiting: 20}}
	large := synthetic.Spec{Nodes: s.Nodes, Pods: 30 * s.Nodes}
	small := synthetic.Spec{Nodes: s.Nodes / 10, Pods: 30 * (s.Nodes / 10)}
	return []bench.Scenario{{
		Name:  "cli-why",
		Title: "Why a pod waits",
		Method: fmt.Sprintf(`"stencil why" for a pod that fits nowhere, beside "kubectl get pods -A -o json", on %s nodes with %s pods. Each is timed from its start to its end.`,
			count(s.Nodes), count(10*s.Nodes)),
		Metrics:    []results.Metric{online.Seconds, online.Memory},
		Contenders: []bench.Contender{inquiry.Why(stencil), once(inquiry.Kubectl(kubectl))},
		Targets:    []results.Target{atMost(1, online.Seconds, kubectl)},
		Rounds:     3,
		Teardown:   inquiry.Close,
	}, audit(s, "cli-audit", false), audit(s, "cli-audit-unrouted", true), {
		Name:  "cli-simulate",
		Title: "A simulation from files",
		Method: fmt.Sprintf(`"stencil simulate" of %s, from its start to its end. %s has a tenth of the nodes and pods, and %s reads every pod from the file.`,
			large, tenth, fromPods),
		Metrics:    []results.Metric{online.Seconds, online.Memory},
		Contenders: []bench.Contender{online.Simulate(stencil, large, false), online.Simulate(tenth, small, false), once(online.Simulate(fromPods, large, true))},
		Targets:    []results.Target{atMost(10, online.Seconds), atMost(10, online.Seconds, tenth), atMost(10, online.Memory, tenth)},
		Rounds:     3,
	}, {
		Name:       "cli-events",
		Title:      "Events during a backlog",
		Method:     fmt.Sprintf(`"stencil events -o json" prints a line for each of %s, while Stencil binds them as fast as it can.`, plain(s)),
		Metrics:    []results.Metric{online.KeptPace, online.Lag, online.Rate},
		Contenders: []bench.Contender{online.Events(stencil, plain(s))},
		Targets:    []results.Target{atLeast(0.95, online.KeptPace)},
		Rounds:     1,
	}}
}

func audit(s bench.Settings, name string, unrouted bool) bench.Scenario {
	const kubectl, pack, tenth = "kubectl", "stencil-pack", "stencil-tenth"
	whole := &online.Inquiry{Spec: synthetic.Spec{Nodes: s.Nodes, Placed: 10*s.Nodes - 20, Pods: 20}, Unrouted: unrouted}
	small := &online.Inquiry{Spec: synthetic.Spec{Nodes: s.Nodes, Placed: s.Nodes - 20, Pods: 20}, Unrouted: unrouted}
	title := "An audit of Stencil's pods"
	if unrouted {
		title = "An audit of kube-scheduler's pods, which it must first mutate"
	}
	withPack := atMost(1, online.Seconds, kubectl)
	withPack.Contender = pack
	return bench.Scenario{
		Name:  name,
		Title: title,
		Method: fmt.Sprintf(`"stencil policies audit" beside "kubectl get pods -A -o json", on %s pods. %s adds the whole pack, and %s has a tenth of the pods.`,
			count(10*s.Nodes), pack, tenth),
		Metrics:    []results.Metric{online.Seconds, online.Memory},
		Contenders: []bench.Contender{whole.Audit(stencil, false), whole.Audit(pack, true), whole.Kubectl(kubectl), small.Audit(tenth, false)},
		Targets:    []results.Target{atMost(1, online.Seconds, kubectl), withPack, shown(online.Memory, tenth)},
		Rounds:     3,
		Teardown:   func() { whole.Close(); small.Close() },
	}
}
