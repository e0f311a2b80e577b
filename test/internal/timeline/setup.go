// Package timeline replays a history of jobs on a virtual clock, through Stencil's
// core and through textbook policies, and is the "stencil-sandbox replay jobs" command.
package timeline

import (
	"math"
	"math/rand/v2"
	"time"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// Layout says which nodes a job may use.
type Layout string

const (
	// Own keeps each tenant on its own nodes.
	Own Layout = "own"
	// Shared is one cluster. Stencil guarantees each tenant the GPUs of its nodes; the baselines know no tenants.
	Shared Layout = "shared"
)

// Knowledge is what a policy is told of a job's duration.
type Knowledge string

const (
	// Exact is a deadline that equals the duration.
	Exact Knowledge = "exact"
	// Limits is a deadline of 1 to 5 times the duration.
	Limits Knowledge = "limits"
	// Guesses is the same figure as an estimate, which nothing enforces.
	Guesses Knowledge = "guesses"
	// Requested is a deadline of the time that the history's user asked for.
	Requested Knowledge = "requested"
	// None tells nothing.
	None Knowledge = "none"
)

const maxOverestimate = 5

// Setup is all that a replay depends on, but for the policy.
type Setup struct {
	*trace.History
	Layout    Layout
	Knowledge Knowledge
	// Seed draws the estimates, and breaks Stencil's ties.
	Seed uint64

	// Preemptible labels all pods as such. Like Config, it bears only on Stencil.
	Preemptible bool
	Config      configv1alpha1.Scheduler
	// ForecastOneIn has Stencil forecast the start of one in so many jobs that have to wait. With 0, of none.
	ForecastOneIn uint
}

// estimates returns what is told of each job, in whole seconds, or 0. No job outlives its estimate.
func (s Setup) estimates() []time.Duration {
	random := rand.New(rand.NewPCG(s.Seed, 1))
	estimates := make([]time.Duration, len(s.Jobs))
	for i, job := range s.Jobs {
		switch s.Knowledge {
		case Exact:
			estimates[i] = job.Duration
		case Limits, Guesses:
			factor := 1 + (maxOverestimate-1)*random.Float64()
			estimates[i] = time.Duration(math.Ceil(job.Duration.Seconds()*factor)) * time.Second
		case Requested:
			// Logs have jobs that ran past their limit. To cut them short would change the work.
			if job.Requested > 0 {
				estimates[i] = max(job.Requested, job.Duration)
			}
		case None:
		}
	}
	return estimates
}

// pool is some nodes, and the indices of the jobs that may use them and no others.
type pool struct {
	nodes int
	jobs  []int
}

func (s Setup) pools() []pool {
	if s.Layout == Shared {
		return []pool{{s.Nodes.Total(), s.jobsWhere(anyJob)}}
	}
	var pools []pool
	for _, tenant := range s.Nodes.Tenants() {
		pools = append(pools, pool{s.Nodes[tenant], s.jobsWhere(func(job trace.Job) bool { return job.Tenant == tenant })})
	}
	return pools
}

func (s Setup) jobsWhere(match func(trace.Job) bool) (indices []int) {
	for i, job := range s.Jobs {
		if match(job) {
			indices = append(indices, i)
		}
	}
	return indices
}
