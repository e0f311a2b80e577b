// Package density measures how much of a cluster's GPUs a policy allocates, by
// the method of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
package density

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const (
	// Seeds is how many orders of the pods a figure is the mean of.
	Seeds = 10
	// DemandPercent is how much the pods ask for, of all GPUs.
	DemandPercent = 130
)

// The figures of a run.
var (
	Allocated = results.Metric{Name: "gpus_allocated_percent", Label: "GPUs allocated, %"}
	Worst     = results.Metric{Name: "gpus_allocated_worst_percent", Label: "The same with the worst seed"}
)

// Policy places pods in order, each without knowing the next, and returns the
// GPUs that it allocated, in percent of a card.
type Policy func(ctx context.Context, nodes []trace.Node, pods []trace.Pod) (int64, error)

// Measure runs a policy once for each seed.
func Measure(ctx context.Context, policy Policy, nodes []trace.Node, pods []trace.Pod) (results.Sample, error) {
	var capacity int64
	for _, n := range nodes {
		capacity += 100 * n.GPUs
	}
	if capacity == 0 || !slices.ContainsFunc(pods, func(p trace.Pod) bool { return p.GPUs > 0 }) {
		return nil, errors.New("the trace has no GPUs, or no pod that wants one")
	}
	mean, worst := 0.0, 100.0
	for seed := range uint64(Seeds) {
		allocated, err := policy(ctx, nodes, inflate(pods, capacity*DemandPercent/100, rand.New(rand.NewPCG(seed, 0))))
		if err != nil {
			return nil, err
		}
		percent := 100 * float64(allocated) / float64(capacity)
		mean, worst = mean+percent/Seeds, min(worst, percent)
	}
	sample := results.Sample{}
	sample.Set(Allocated, mean)
	sample.Set(Worst, worst)
	return sample, nil
}

// inflate takes the pods in a random order, and then drawn with replacement, until they ask for that much.
func inflate(pods []trace.Pod, demand int64, random *rand.Rand) (drawn []trace.Pod) {
	order := random.Perm(len(pods))
	for demand > 0 {
		pod := pods[random.IntN(len(pods))]
		if len(drawn) < len(order) {
			pod = pods[order[len(drawn)]]
		}
		drawn, demand = append(drawn, pod), demand-pod.GPUs*pod.Percent(trace.Shared)
	}
	return drawn
}
