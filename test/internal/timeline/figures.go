package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// largeAbove is the number of GPUs above which a job counts as large.
const largeAbove = 8

// The figures that sum up a replay.
var (
	MeanWait  = results.Metric{Name: "mean_wait_seconds", Label: "Mean wait, s"}
	LargeWait = results.Metric{Name: "large_wait_seconds", Label: "Mean wait above 8 GPUs, s"}
	Idle      = results.Metric{Name: "idle_percent", Label: "GPU time idle while work waits, %"}
	Lost      = results.Metric{Name: "lost_percent", Label: "GPU time lost to evictions, %"}
	Evictions = results.Metric{Name: "evictions", Label: "Evictions of jobs"}
	WallTime  = results.Metric{Name: "wall_seconds", Label: "Time to replay, s"}

	// Metrics lists them all.
	Metrics = []results.Metric{MeanWait, LargeWait, Idle, Lost, Evictions, WallTime}
)

// Outcome is one policy's replay.
type Outcome struct {
	Setup
	Policy Policy
	Fates  []Fate
	Took   time.Duration
}

// Measure replays a setup, and times that by the wall clock.
func Measure(ctx context.Context, s Setup, policy Policy, wall clock.PassiveClock) (Outcome, error) {
	began := wall.Now()
	fates, err := policy.Replay(ctx, s)
	return Outcome{Setup: s, Policy: policy, Fates: fates, Took: wall.Since(began)}, err
}

// Sample returns the Metrics. The percentages are of the GPU time that the jobs need, which no policy changes.
func (o Outcome) Sample() results.Sample {
	var evictions, lost, idle float64
	for i, fate := range o.Fates {
		for _, run := range fate.Lost {
			evictions++
			lost += float64(o.Jobs[i].GPUs) * (run.Until - run.From).Seconds()
		}
	}
	for _, pool := range o.pools() {
		idle += o.idleGPUSeconds(pool)
	}
	sample := results.Sample{}
	sample.Set(MeanWait, mean(o.waits(anyJob)))
	if waits := o.waits(isLarge); len(waits) > 0 {
		sample.Set(LargeWait, mean(waits))
	}
	sample.Set(Idle, 100*idle/o.GPUSeconds())
	sample.Set(Lost, 100*lost/o.GPUSeconds())
	sample.Set(Evictions, evictions)
	sample.Set(WallTime, o.Took.Seconds())
	return sample
}

func anyJob(trace.Job) bool      { return true }
func isLarge(job trace.Job) bool { return job.GPUs > largeAbove }

// waits returns the seconds from each job's arrival to its last start, so a lost run counts as waiting.
func (o Outcome) waits(match func(trace.Job) bool) (seconds []float64) {
	for _, i := range o.jobsWhere(match) {
		seconds = append(seconds, (o.Fates[i].Start - o.Jobs[i].Arrival).Seconds())
	}
	return seconds
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// idleGPUSeconds sums the pool's idle GPUs over time, but no more of them than its waiting jobs ask for.
func (o Outcome) idleGPUSeconds(p pool) (sum float64) {
	type change struct {
		at           time.Duration
		busy, wanted int
	}
	var changes []change
	for _, i := range p.jobs {
		job, fate := o.Jobs[i], o.Fates[i]
		changes = append(changes,
			change{job.Arrival, 0, job.GPUs}, change{fate.Start, job.GPUs, -job.GPUs}, change{fate.Start + job.Duration, -job.GPUs, 0})
		for _, run := range fate.Lost {
			changes = append(changes, change{run.From, job.GPUs, -job.GPUs}, change{run.Until, -job.GPUs, job.GPUs})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var state change
	for _, c := range changes {
		sum += float64(min(p.nodes*o.NodeGPUs-state.busy, state.wanted)) * (c.at - state.at).Seconds()
		state = change{c.at, state.busy + c.busy, state.wanted + c.wanted}
	}
	return sum
}
