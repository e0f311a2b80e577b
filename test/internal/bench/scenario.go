// Package bench runs benchmark scenarios and is the "stencil-sandbox bench"
// command.
//
// A scenario gives the same work to several contenders, in turn, for some
// rounds. The packages below this one do the rest:
//
//   - scenarios lists what is measured and the targets, a file for each topic;
//   - synthetic generates nodes and pods, and checks where they were placed;
//   - perfsuite reads and plays the workloads of Kubernetes' scheduler_perf;
//   - offline drives the schedulers with no API server;
//   - online drives them, and admission, on a sandbox;
//   - density and compactness judge placements on real clusters, beside a published rule;
//   - results judges the figures and writes them out.
package bench

import (
	"context"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// Settings size the scenarios.
type Settings struct {
	Nodes int
	// Pods is the size of a backlog. Other counts of pods scale with it.
	Pods int
	// Window is how long kube-scheduler runs where only its rate is wanted.
	// With 0 it places every pod.
	Window time.Duration
	// Quick asks for the short form of the scenarios that have one.
	Quick bool
	// Traces is the folder of the production traces. Without it the scenarios that need it are left out.
	Traces string
	// SchedulerPerf is the folder of Kubernetes' scheduler_perf. The same goes for it.
	SchedulerPerf string
}

// Scenario is one kind of work, the contenders for it, and their targets.
type Scenario struct {
	Name string
	// Group is a second name, which picks several scenarios at once.
	Group string
	Title string
	// Method says what is done and what is timed.
	Method string
	// Metrics are the figures to show. The first is charted.
	Metrics    []results.Metric
	Contenders []Contender
	Targets    []results.Target

	// Rounds is how often each contender runs. QuickRounds is the same for a
	// quick run, which leaves the scenario out if it is 0.
	Rounds, QuickRounds int
	// OnRequest leaves it out unless it is asked for.
	OnRequest bool
	// LeftOut, if set, is why it cannot run. It then needs only its names.
	LeftOut string
	// Isolated has each run take place in a fresh process.
	Isolated bool
	// Teardown, if set, frees what the contenders kept from run to run.
	Teardown func()
}

// Contender is one way of doing a scenario's work.
type Contender struct {
	Name string
	// Once limits it to the first round, for a slow contender that no close
	// verdict rests on. An explicit --repeats overrides it.
	Once bool
	// Run does the work once. It fails unless the work was really done.
	Run func(ctx context.Context, profiles Profiles) (results.Sample, error)
}
