package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func memory(s bench.Settings) []bench.Scenario {
	const kubectl, podsPerNode = "kubectl", 30
	// A workload has as many pods as a node.
	cluster := func(nodes int) synthetic.Spec {
		return synthetic.Spec{Nodes: nodes, Placed: podsPerNode * nodes, Templates: nodes, Pods: nodes}
	}
	crowd := online.Crowd{Spec: cluster(s.Nodes), Pending: s.Nodes / 5}
	dump := &online.Dump{Spec: cluster(max(2, s.Nodes*84/1000))} // 100 MiB at the default size
	return []bench.Scenario{{
		Name:  "memory-pods",
		Title: "Memory among many large pods",
		Method: fmt.Sprintf("The scheduler starts on %s nodes that run %s pods of %s ReplicaSets, and binds %s more. A running pod has 12 KB as JSON.",
			count(s.Nodes), count(crowd.Spec.Placed), count(crowd.Spec.Templates), count(crowd.Pending)),
		Metrics:    []results.Metric{online.Memory, online.Bound},
		Contenders: []bench.Contender{crowd.Contender(stencil, online.Stencil()), crowd.Contender(kube, online.Kube(kubescheduler.Defaults, 0))},
		Targets:    []results.Target{atMost(0.5, online.Memory, kube)},
		Rounds:     1,
	}, {
		Name:  "cli-simulate-list",
		Title: "A simulation from one large YAML list",
		Method: fmt.Sprintf(`"stencil simulate" reads %s nodes, their %s pods and the ReplicaSets as "kubectl get -o yaml" prints them, and places %s more. "kubectl label --local" only reads the file.`,
			count(dump.Spec.Nodes), count(dump.Spec.Placed), count(dump.Spec.Pods)),
		Metrics:    []results.Metric{online.TimesFile, online.Memory, online.FileSize, online.Seconds},
		Contenders: []bench.Contender{dump.Simulate(stencil), once(dump.Kubectl(kubectl))},
		Targets:    []results.Target{atMost(5, online.TimesFile), shown(online.Memory, kubectl), shown(online.Seconds, kubectl)},
		Rounds:     3,
		Teardown:   dump.Remove,
	}}
}
