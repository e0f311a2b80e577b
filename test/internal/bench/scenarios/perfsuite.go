package scenarios

import (
	"fmt"
	"os"
	"strings"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// suiteSample is the name for the workloads of a plain run, and for those that are left out.
const suiteSample = "scheduler-perf"

// schedulerPerf has a scenario for each workload of upstream's suite.
func schedulerPerf(s bench.Settings) (scenarios []bench.Scenario) {
	if s.SchedulerPerf == "" {
		return nil
	}
	workloads, err := perfsuite.Read(os.DirFS(s.SchedulerPerf))
	if err != nil {
		return []bench.Scenario{{Name: "perf-*", Group: suiteSample, LeftOut: fmt.Sprintf("reading %s: %v", s.SchedulerPerf, err)}}
	}
	sample := perfsuite.Sample(workloads)
	for _, w := range workloads {
		// A pattern's * stops at a slash, and profiles are named after their scenario.
		name := "perf-" + w.Case + "-" + strings.ReplaceAll(w.Name, "/", "_")
		if w.LeftOut != nil {
			scenarios = append(scenarios, bench.Scenario{Name: name, Group: suiteSample, LeftOut: w.LeftOut.Error()})
			continue
		}
		scenario := upstream(name, w)
		if scenario.OnRequest = !sample.Has(w); !scenario.OnRequest {
			scenario.Group = suiteSample
		}
		scenarios = append(scenarios, scenario)
	}
	return scenarios
}

func upstream(name string, w *perfsuite.Workload) bench.Scenario {
	u := &online.Upstream{Workload: w}
	scenario := bench.Scenario{
		Name:       name,
		Title:      w.Case + ", " + w.Name,
		Method:     fmt.Sprintf("A workload of scheduler_perf that creates %s nodes and %s pods while the scheduler runs. Timed until the last bind, with the creation of the timed pods.", count(w.Nodes), count(w.Pods)),
		Metrics:    []results.Metric{online.Rate, online.Bound, online.Victims, online.CPU, online.ServerCPU},
		Contenders: []bench.Contender{u.Stencil(stencil), u.Kube(kube)},
		Targets:    []results.Target{atLeast(1, online.Rate, kube)},
		Rounds:     1,
		Teardown:   u.Forget,
	}
	switch {
	case w.Evicts:
		scenario.Method += " Bindings alone cannot do it: pods are evicted."
	case w.WritesClaims:
		scenario.Method += " Bindings alone cannot do it: claims are written."
	case w.Waits:
		scenario.Method += " Bindings alone cannot do it: pods must be refused, and woken by later changes."
	default:
		scenario.Contenders = append(scenario.Contenders, u.BindOnly(bindOnly))
		scenario.Targets = append(scenario.Targets, atLeast(0.9, online.Rate, bindOnly))
	}
	return scenario
}
