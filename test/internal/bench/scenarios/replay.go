package scenarios

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/timeline"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const (
	skipping = string(timeline.Skipping)
	easy     = string(timeline.EASY)

	replaySeed = 1
	// forecastJobs is about how many of a history's jobs get a forecast, if they have to wait.
	forecastJobs = 2_000
)

// history is a source of jobs over time. It is read only when a contender runs.
type history struct {
	name, title string
	read        func() (*trace.History, error)
	// targets hold in each of its scenarios.
	targets []results.Target
}

func replays(s bench.Settings) (all []bench.Scenario) {
	if s.Traces != "" {
		philly := history{name: "philly", title: "Philly", targets: []results.Target{atMost(60, timeline.WallTime)}}
		helios := history{name: "helios", title: "Helios"}
		all = slices.Concat(
			philly.recorded(filepath.Join(s.Traces, "philly", "philly.csv"), trace.ReadPhilly),
			helios.recorded(filepath.Join(s.Traces, "helios-venus", "helios_venus_2vc_sept.csv"), trace.ReadHelios),
		)
	}
	for _, mix := range trace.Mixes {
		drawn := history{name: mix.Name, title: "Mix " + mix.Name, read: func() (*trace.History, error) { return timeline.Draw(mix.Name, replaySeed) }}
		all = append(all, drawn.scenarios()...)
	}
	return all
}

func (h history) recorded(path string, read func(string, trace.Sizes) (*trace.History, error)) []bench.Scenario {
	if _, err := os.Stat(path); err != nil {
		return []bench.Scenario{{Name: "replay-" + h.name, Group: "replay", LeftOut: err.Error()}}
	}
	h.read = func() (*trace.History, error) { return read(path, nil) }
	return h.scenarios()
}

func (h history) scenarios() []bench.Scenario {
	own := h.scenario("own", timeline.Own, timeline.Exact,
		atMost(1.1, timeline.MeanWait, skipping, easy), atMost(1.1, timeline.LargeWait, skipping, easy))
	halved := atMost(0.5, timeline.MeanWait, stencil)
	halved.In = own.Name
	all := []bench.Scenario{own, h.scenario("shared", timeline.Shared, timeline.Exact, halved, atMost(2, timeline.Lost))}
	for _, knowledge := range []timeline.Knowledge{timeline.Limits, timeline.Guesses, timeline.None} {
		all = append(all, h.scenario(string(knowledge), timeline.Own, knowledge,
			atMost(1.1, timeline.MeanWait, skipping), atMost(1.1, timeline.LargeWait, skipping)))
	}
	return append(all, h.forecasts("own", timeline.Own, timeline.Limits), h.forecasts("shared", timeline.Shared, timeline.Limits), h.forecasts("exact", timeline.Own, timeline.Exact))
}

func (h history) forecasts(name string, layout timeline.Layout, knowledge timeline.Knowledge) bench.Scenario {
	run := func(ctx context.Context, profiles bench.Profiles) (sample results.Sample, err error) {
		setup := timeline.Setup{Layout: layout, Knowledge: knowledge, Seed: replaySeed}
		if setup.History, err = h.read(); err != nil {
			return nil, err
		}
		setup.ForecastOneIn = uint(1 + len(setup.Jobs)/forecastJobs)
		err = profiles.Record(func() error {
			outcome, err := timeline.Measure(ctx, setup, timeline.Stencil, clock.RealClock{})
			sample = outcome.ForecastSample()
			return err
		})
		return sample, err
	}
	return bench.Scenario{
		Name: "forecast-" + h.name + "-" + name, Group: "forecast", Title: "Start times: " + timeline.Title(h.title, layout, knowledge),
		Method: "A seeded sample of the jobs that have to wait get a forecast on arrival, and another when nodes are first reserved for them. " +
			"A firm one that is missed is left out only if a later job of another tenant has taken room on those nodes.",
		Metrics: timeline.ForecastMetrics, Targets: []results.Target{atLeast(99, timeline.FirmHeld)}, Rounds: 1,
		Contenders: []bench.Contender{{Name: stencil, Run: run}},
	}
}

func (h history) scenario(name string, layout timeline.Layout, knowledge timeline.Knowledge, targets ...results.Target) bench.Scenario {
	scenario := bench.Scenario{
		Name: "replay-" + h.name + "-" + name, Group: "replay", Title: timeline.Title(h.title, layout, knowledge),
		Method: "Jobs come and go on a virtual clock. Their gangs, queues, deadlines and estimates are synthetic. " +
			"A run that is lost to an eviction counts as waiting. Percentages are of the GPU time that the jobs need.",
		Metrics: timeline.Metrics, Targets: slices.Concat(targets, h.targets), Rounds: 1,
	}
	for _, policy := range timeline.Policies {
		run := func(ctx context.Context, profiles bench.Profiles) (sample results.Sample, err error) {
			setup := timeline.Setup{Layout: layout, Knowledge: knowledge, Seed: replaySeed}
			if setup.History, err = h.read(); err != nil {
				return nil, err
			}
			if policy != timeline.Stencil {
				profiles = ""
			}
			var outcome timeline.Outcome
			err = profiles.Record(func() (err error) {
				outcome, err = timeline.Measure(ctx, setup, policy, clock.RealClock{})
				return err
			})
			if err != nil {
				return nil, err
			}
			return outcome.Sample(), nil
		}
		scenario.Contenders = append(scenario.Contenders, bench.Contender{Name: string(policy), Run: run})
	}
	return scenario
}
