package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// untidy is work as real clusters have it.
func untidy(s bench.Settings) []bench.Scenario {
	mixed := synthetic.Spec{
		Nodes: s.Nodes, Pods: s.Pods / 5, Templates: s.Pods / 10, Neighbours: 4 * s.Nodes,
		Scattered: true, Constraint: synthetic.PreferredHostAntiAffinity,
	}
	churn := decide(s, "churn", "Many workloads that scale a little", mixed, atLeast(100, offline.Rate, kube))
	churn.Method += fmt.Sprintf(" The pods come in random order, 10 templates to a namespace. %s pods of other workloads run. "+
		"All prefer a node without their own kind, as Helm charts do.", count(mixed.Neighbours))
	churn.QuickRounds = 1
	mixed.Nodes, mixed.Neighbours = mixed.Nodes/10, mixed.Neighbours/10
	besideSmall(&churn, mixed)

	unlike := func(name, title string, grouped bool, target results.Target) bench.Scenario {
		spec := plain(s)
		spec.Unlike, spec.Grouped, spec.Pods = true, grouped, 2*s.Pods
		scenario := decide(s, name, title, spec, target)
		scenario.Method += " Each node has 30 of 60 images, up to 2 soft taints and any of 6 labels. Each pod has 4 images and prefers 3 labels."
		return scenario
	}

	const reserved = " Claims are reserved but not written."
	withClaims := func(name, title, method string, claims synthetic.Claims, podsPerNode int, times float64) bench.Scenario {
		spec := synthetic.Spec{Nodes: s.Nodes, Pods: podsPerNode * s.Nodes, Claims: claims, Owner: synthetic.Job, Templates: 1}
		scenario := decide(s, name, title, spec, atLeast(times, offline.Rate, kube))
		scenario.Method += " " + method + reserved
		if spec.Nodes /= 10; claims != synthetic.TakenDevices {
			spec.Pods /= 10
		}
		besideSmall(&scenario, spec)
		return scenario
	}
	devices := fmt.Sprintf("Each node has %d DRA devices, and each pod claims one.", synthetic.DevicesPerNode)
	return []bench.Scenario{
		churn,
		unlike("unlike", "Nodes that all differ, and one template after another", true, atLeast(200, offline.Rate, kube)),
		unlike("unlike-mixed", "Nodes that all differ, and templates that take turns", false, shown(offline.Rate, kube)),
		withClaims("bound-volumes", "Bound local volumes", "Each pod has a volume on one node.", synthetic.BoundVolumes, 1, 20),
		withClaims("free-volumes", "Free local volumes", "Each node has one free volume, and each pod claims one.", synthetic.FreeVolumes, 1, 20),
		withClaims("devices", "Filling all devices", devices, synthetic.FreeDevices, synthetic.DevicesPerNode, 10),
		withClaims("taken-devices", "Waiting for devices", devices+" All are taken, and a decision is that a pod has to wait.", synthetic.TakenDevices, 1, 10),
	}
}

// besideSmall wants a decision to cost at most twice as much as in a smaller cluster.
func besideSmall(scenario *bench.Scenario, spec synthetic.Spec) {
	scenario.Method += fmt.Sprintf(" %s has %s nodes.", stencilSmall, count(spec.Nodes))
	scenario.Contenders = append(scenario.Contenders, offline.Stencil(stencilSmall, spec, 0))
	scenario.Targets = append(scenario.Targets, atMost(2, offline.Time, stencilSmall))
}

// takeovers are gangs that have to evict.
func takeovers(s bench.Settings) []bench.Scenario {
	takeover := func(name, title, method string, members int, shape synthetic.Takeover) bench.Scenario {
		spec := synthetic.Spec{Nodes: s.Nodes, Pods: max(1, members), Takeover: &shape}
		return bench.Scenario{
			Name:  "decide-gang-" + name,
			Title: title + ", no API server",
			Method: fmt.Sprintf("%s nodes, each filled by %d pods, and a gang of %s that needs a whole node for each member. %s "+
				"Timed: from the gang's arrival until its victims have gone and it is placed.", count(spec.Nodes), synthetic.VictimsPerNode, count(spec.Pods), method),
			Metrics:    []results.Metric{offline.Total, offline.Placed, offline.Victims, offline.Allocated},
			Contenders: []bench.Contender{offline.Stencil(stencil, spec, 0)},
			Targets:    []results.Target{atMost(0.5, offline.Total)},
			Rounds:     3,
			Isolated:   true,
		}
	}
	size := max(synthetic.VictimsPerNode, s.Nodes/5)
	return []bench.Scenario{
		takeover("reclaim", "A gang that reclaims", "It takes back its queue's guarantee.", s.Nodes/10, synthetic.Takeover{Reclaims: true}),
		takeover("budgets", "A gang among disruption budgets", fmt.Sprintf("It has a higher priority. A budget covers each %d pods, and allows one eviction.",
			synthetic.VictimsPerBudget), s.Nodes/100, synthetic.Takeover{Budgets: true}),
		takeover("victims", "A gang among large gangs", fmt.Sprintf("It has a higher priority. The running pods are gangs of %s.", count(size)),
			s.Nodes/100, synthetic.Takeover{VictimGang: size}),
	}
}
