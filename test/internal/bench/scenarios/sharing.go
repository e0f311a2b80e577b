package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

func sharing(s bench.Settings) []bench.Scenario {
	const givingWay, reviewed, unreviewed = "stencil-giving-way", "kube-reviewed", "kube-unreviewed"
	contest, backlog := online.Contest{Slots: s.Pods / 20, Backlog: 20}, online.Backlog{Spec: plain(s)}
	quarter, window := float64(contest.Slots)/4, 2*liveWindow(s)
	rate := fmt.Sprintf("%s wait. kube-scheduler binds them beside an idle Stencil, which reviews its Bindings or does not; or Stencil binds them itself.", backlog.Spec)
	if window > 0 {
		rate += fmt.Sprintf(" kube-scheduler is stopped after %s.", window)
	}

	return []bench.Scenario{{
		Name:  "sharing-slots",
		Title: "Stencil and kube-scheduler on the same full nodes",
		Method: fmt.Sprintf("%s slots, %d to a node, come free one by one, each once the last is taken. Each scheduler has %d pods waiting throughout, of one priority and interleaved in age. For %s the arbiter is off.",
			count(contest.Slots), online.SlotsPerNode, contest.Backlog, givingWay),
		Metrics:    []results.Metric{online.StencilSlots, online.KubeSlots, online.Rejected, online.RefillP50, online.RefillMax, online.ArbiterCalls},
		Contenders: []bench.Contender{contest.Contender(stencil, true), contest.Contender(givingWay, false)},
		Targets:    []results.Target{atMost(0, online.Rejected), atLeast(quarter, online.StencilSlots), atLeast(quarter, online.KubeSlots)},
		Rounds:     1,
	}, {
		Name:    "sharing-rate",
		Title:   "What the arbiter costs, through the API server",
		Method:  rate,
		Metrics: []results.Metric{online.Rate, online.Bound, online.ArbiterCalls, online.FailedOpen},
		Contenders: []bench.Contender{
			backlog.Contender(reviewed, online.KubeBesideStencil(true, window)),
			backlog.Contender(unreviewed, online.KubeBesideStencil(false, window)),
			once(backlog.Contender(stencil, online.Stencil())),
		},
		Targets: []results.Target{
			{Metric: online.Rate, Contender: reviewed, Against: []string{unreviewed}, Bound: results.AtLeast, Limit: 0.9},
			// This shows that the arbiter was on, and that the count below can be more than 0.
			{Metric: online.ArbiterCalls, Contender: reviewed, Bound: results.AtLeast, Limit: 0.99},
			atMost(0, online.ArbiterCalls),
		},
		Rounds: 5,
	}}
}
