package bench

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// runner plays scenarios round by round.
type runner struct {
	options  options
	progress io.Writer
	// isolate does one run in a fresh process.
	isolate func(context.Context, trial) (results.Sample, error)
}

func (r runner) run(ctx context.Context, scenario Scenario) results.Scenario {
	began := time.Now()
	result := results.Scenario{Name: scenario.Name, Title: scenario.Title, Method: scenario.Method, Metrics: scenario.Metrics}
	for _, contender := range scenario.Contenders {
		result.Series = append(result.Series, results.Series{Contender: contender.Name})
	}
	r.play(ctx, scenario, result.Series)
	if scenario.Teardown != nil {
		scenario.Teardown()
	}
	result.Seconds = time.Since(began).Seconds()
	return result
}

// play fills in the series, until ctx ends.
func (r runner) play(ctx context.Context, scenario Scenario, series []results.Series) {
	for round := range r.options.rounds(scenario) {
		for turn := range scenario.Contenders {
			// Every other round runs backwards, so that drift favours nobody.
			i := turn
			if round%2 == 1 {
				i = len(series) - 1 - turn
			}
			contender := scenario.Contenders[i]
			if series[i].Failure != "" || (contender.Once && round > 0 && r.options.repeats == 0) {
				continue
			}
			sample, err := r.once(ctx, scenario, contender, round)
			switch {
			case ctx.Err() != nil:
				return
			case err != nil:
				series[i].Failure = err.Error()
			default:
				series[i].Samples = append(series[i].Samples, sample)
			}
		}
	}
}

func (r runner) once(ctx context.Context, scenario Scenario, contender Contender, round int) (sample results.Sample, err error) {
	var profiles Profiles
	if r.options.profile {
		profiles = Profiles(filepath.Join(r.options.out, fmt.Sprintf("%s.%s.%d", scenario.Name, contender.Name, round+1)))
	}

	began := time.Now()
	if scenario.Isolated {
		settings := r.options.settings
		settings.SchedulerPerf = "" // Reading it would add to the heap that is measured.
		sample, err = r.isolate(ctx, trial{settings, scenario.Name, contender.Name, profiles})
	} else {
		sample, err = contender.Run(ctx, profiles)
	}

	if err == nil && round >= 5 && (round+1)%10 != 0 {
		return sample, nil // Of many short rounds, every tenth is progress enough.
	}
	headline := scenario.Metrics[0]
	outcome := fmt.Sprintf("%s: %.6g", headline.Label, sample[headline.Name])
	if err != nil {
		outcome = "failed: " + err.Error()
	}
	_, _ = fmt.Fprintf(r.progress, "%s, round %d, %s (%.1f s): %s\n", scenario.Name, round+1, contender.Name, time.Since(began).Seconds(), outcome)
	return sample, err
}
