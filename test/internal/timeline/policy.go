package timeline

import (
	"context"
	"time"
)

// Policy is a way to decide which jobs start.
type Policy string

const (
	// Stencil is the scheduler's own core.
	Stencil Policy = "stencil"
	// FCFS starts jobs in the order of their arrival, and none passes one that does not fit.
	FCFS Policy = "fcfs"
	// Skipping starts every job that fits, in the order of their arrival.
	Skipping Policy = "skipping"
	// EASY lets a job pass only if that cannot delay the first one that waits.
	EASY Policy = "easy"
	// ShortestFirst is FCFS in the order of the estimates.
	ShortestFirst Policy = "shortest"
)

// Policies lists them all.
var Policies = []Policy{Stencil, FCFS, Skipping, EASY, ShortestFirst}

// never is later than any time of a replay.
const never = time.Duration(1<<63 - 1)

// Fate is what became of a job.
type Fate struct {
	// Start is that of the run that it completed.
	Start time.Duration
	// Lost are the runs before, which ended in an eviction.
	Lost []Span
	// Forecasts are what it was told while it waited.
	Forecasts []Forecast
}

// Span is a stretch of a replay's time.
type Span struct{ From, Until time.Duration }

// Replay returns the fate of each job.
func (p Policy) Replay(ctx context.Context, s Setup) ([]Fate, error) {
	if p == Stencil {
		return replayCore(ctx, s)
	}
	return replayBaseline(ctx, s, p)
}
