package timeline

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// The figures that judge the forecasts.
var (
	FirmHeld       = results.Metric{Name: "firm_held_percent", Label: `Firm "at the latest" that held, %`}
	firmCount      = results.Metric{Name: "firm_forecasts", Label: "Firm forecasts"}
	outranked      = results.Metric{Name: "outranked_forecasts", Label: "Left out: missed and outranked"}
	contestedHeld  = results.Metric{Name: "contested_held_percent", Label: "Reserved but not firm: held, %"}
	contestedCount = results.Metric{Name: "contested_forecasts", Label: "Reserved but not firm"}
	looseHeld      = results.Metric{Name: "unreserved_held_percent", Label: "Not reserved: held, %"}
	looseCount     = results.Metric{Name: "unreserved_forecasts", Label: "Not reserved"}
	timeless       = results.Metric{Name: "timeless_forecasts", Label: "Forecasts with no time"}
	errorSeconds   = results.Metric{Name: "about_error_seconds", Label: `Median error of "about", s`}
	errorPercent   = results.Metric{Name: "about_error_percent", Label: `Median error of "about", % of the wait`}

	// ForecastMetrics lists them all.
	ForecastMetrics = []results.Metric{FirmHeld, firmCount, outranked, contestedHeld, contestedCount, looseHeld, looseCount, timeless, errorSeconds, errorPercent}
)

// kept allows for the second to which the API server rounds its times.
func (f Forecast) kept() bool { return f.Start <= f.Latest+time.Second }

// ForecastSample returns the ForecastMetrics, but for those of which there is no case.
func (o Outcome) ForecastSample() results.Sample {
	var (
		firm, contested, loose, seconds, percents []float64
		excused, untimed                          float64
	)
	for _, fate := range o.Fates {
		for _, f := range fate.Forecasts {
			if f.About == 0 {
				untimed++
				continue
			}
			off := math.Abs((f.About - f.Start).Seconds())
			seconds, percents = append(seconds, off), append(percents, 100*off/max(f.Start-f.At, time.Second).Seconds())
			score := 0.0
			if f.kept() {
				score = 100
			}
			switch {
			case f.Latest == 0:
			case !f.Held:
				loose = append(loose, score)
			case !f.Firm:
				contested = append(contested, score)
			case f.Outranked && !f.kept():
				excused++
			default:
				firm = append(firm, score)
			}
		}
	}
	sample := results.Sample{}
	set := func(metric results.Metric, of func([]float64) float64, values []float64) {
		if len(values) > 0 {
			sample.Set(metric, of(values))
		}
	}
	set(FirmHeld, mean, firm)
	set(contestedHeld, mean, contested)
	set(looseHeld, mean, loose)
	set(errorSeconds, median, seconds)
	set(errorPercent, median, percents)
	sample.Set(firmCount, float64(len(firm)))
	sample.Set(contestedCount, float64(len(contested)))
	sample.Set(looseCount, float64(len(loose)))
	sample.Set(outranked, excused)
	sample.Set(timeless, untimed)
	return sample
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func writeForecasts(out io.Writer, o Outcome) {
	if o.Policy != Stencil || o.ForecastOneIn == 0 {
		return
	}
	share := "all"
	if o.ForecastOneIn > 1 {
		share = fmt.Sprintf("one in %d", o.ForecastOneIn)
	}
	fmt.Fprintf(out, "\nStencil's forecasts for %s of the jobs that wait\n", share)
	sample := o.ForecastSample()
	for _, metric := range ForecastMetrics {
		if value, measured := sample[metric.Name]; measured {
			fmt.Fprintf(out, "  %s: %s\n", metric.Label, figure(value))
		}
	}
}
