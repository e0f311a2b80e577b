package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func gangs(s bench.Settings) []bench.Scenario {
	// A minute at full size, and never less than the interval of a Queue's status.
	rest := min(max(time.Duration(s.Pods)*6*time.Millisecond, 12*time.Second), time.Minute)
	return []bench.Scenario{decideGang(s), waitingGangs(s), gangBacklog(s, "large", 10, 0), gangBacklog(s, "small", 100, rest)}
}

func decideGang(s bench.Settings) bench.Scenario {
	const alone = "stencil-lone-pods"
	lone := synthetic.Spec{Nodes: s.Nodes, Pods: max(1, s.Pods/10), Templates: 1, Owner: synthetic.Job}
	gang := lone
	gang.Gangs = synthetic.StencilGangs
	return bench.Scenario{
		Name:  "decide-gang",
		Title: "One large gang, no API server",
		Method: fmt.Sprintf("A gang of %s Job pods on %s nodes, beside the same pods in no gang. Timed: queueing, deciding and confirming each pod.",
			count(gang.Pods), count(gang.Nodes)),
		Metrics:    decisionMetrics,
		Contenders: []bench.Contender{offline.Stencil(stencil, gang, 0), offline.Stencil(alone, lone, 0)},
		Targets:    []results.Target{atMost(1.5, offline.Time, alone)},
		Rounds:     9,
		Isolated:   true,
	}
}

func waitingGangs(s bench.Settings) bench.Scenario {
	const alone = "stencil-none-waiting"
	free := plain(s)
	free.Churn = true
	crowded := free
	crowded.WaitingGangs = max(1, s.Pods/10)
	return bench.Scenario{
		Name:  "decide-waiting-gangs",
		Title: "Pods behind gangs that wait, no API server",
		Method: fmt.Sprintf("%s, while %s gangs of %d wait, %d to a queue: a third fit on no node, a third in no topology domain, and a third not under their cap. "+
			"Nodes join, change and leave, one change for every %d pods. The baseline has the same churn.",
			crowded, count(crowded.WaitingGangs), synthetic.WaitingGangSize, synthetic.GangsPerQueue, offline.PodsPerNodeChange),
		Metrics:    decisionMetrics,
		Contenders: []bench.Contender{offline.Stencil(stencil, crowded, 0), offline.Stencil(alone, free, 0)},
		Targets:    []results.Target{atLeast(0.9, offline.Rate, alone)},
		Rounds:     5,
		Isolated:   true,
	}
}

// gangBacklog also counts the writes at rest, with some gangs waiting, unless rest is 0.
func gangBacklog(s bench.Settings, size string, gangs int, rest time.Duration) bench.Scenario {
	spec := synthetic.Spec{Nodes: s.Nodes, Pods: s.Pods, Templates: min(gangs, s.Pods), Owner: synthetic.Job, Gangs: synthetic.StencilGangs}
	ours, theirs := online.Backlog{Spec: spec, Rest: rest}, online.Backlog{Spec: spec}
	theirs.Spec.Gangs = synthetic.NativeGangs
	method := fmt.Sprintf("%s wait for the scheduler to start, each template a gang. Timed from the first bind to the last. "+
		"kube-scheduler gets Kubernetes' own PodGroups. At the end all of Stencil's pods succeed.", spec)
	targets := []results.Target{atLeast(0.75, online.Rate, bindOnly), shown(online.Rate, kube), atMost(4, online.GroupWrites)}
	if rest > 0 {
		ours.Spec.WaitingGangs = synthetic.GangsPerQueue
		method += fmt.Sprintf(" Stencil has %d more gangs that wait. Rest is %s, once as long has passed since the last bind.", ours.Spec.WaitingGangs, rest)
		targets = append(targets, atMost(0, online.RestWrites))
	}
	return bench.Scenario{
		Name:    "backlog-gangs-" + size,
		Title:   fmt.Sprintf("%d gangs, through the API server", spec.Templates),
		Method:  method,
		Metrics: append(slices.Clone(backlogMetrics), online.GroupWrites),
		Contenders: []bench.Contender{
			ours.Contender(stencil, online.Stencil()),
			online.Backlog{Spec: spec}.Contender(bindOnly, online.BindOnly()),
			// It gets no window, since it binds nothing of a gang before it has decided all of it.
			once(theirs.Contender(kube, online.Kube(kubescheduler.Defaults, 0))),
		},
		Targets: targets,
		Rounds:  1,
	}
}
