package offline

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/shard/assign"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// The figures of assigning nodes to shards.
var (
	WholeCluster = results.Metric{Name: "cluster_milliseconds", Label: "Time for all nodes, ms"}
	Unchanged    = results.Metric{Name: "unchanged_milliseconds", Label: "Again with nothing changed, ms"}
	Assigned     = results.Metric{Name: "nodes_assigned", Label: "Nodes assigned"}
)

// Assign gives unowned nodes of random loads to shards, which is the most work that a sync can be.
func Assign(name string, nodeCount, shardCount int) bench.Contender {
	return bench.Contender{Name: name, Run: func(context.Context, bench.Profiles) (results.Sample, error) {
		var shards []assign.Shard
		for _, obj := range synthetic.Shards(shardCount, nodeCount) {
			s, err := assign.ShardOf(obj)
			if err != nil {
				return nil, err
			}
			shards = append(shards, s)
		}
		nodes, byName := loadedNodes(nodeCount)
		timed := func() (assign.Plan, float64) {
			runtime.GC()
			began := time.Now()
			plan := assign.Assign(shards, nodes, assign.Rules{Now: began, Hysteresis: 3, Allowance: math.MaxInt32})
			return plan, time.Since(began).Seconds() * 1e3
		}

		first, whole := timed()
		for _, move := range first.Moves {
			byName[move.Node].Owner = move.To
		}
		second, unchanged := timed()
		if len(first.Moves) < nodeCount/2 || len(first.Short) > 0 || len(second.Moves) > 0 {
			return nil, fmt.Errorf("%d of %d nodes were assigned, %d shards are short, and %d nodes moved again",
				len(first.Moves), nodeCount, len(first.Short), len(second.Moves))
		}
		sample := results.Sample{}
		sample.Set(WholeCluster, whole)
		sample.Set(Unchanged, unchanged)
		sample.Set(Assigned, float64(len(first.Moves)))
		return sample, nil
	}}
}

func loadedNodes(n int) (nodes []*assign.Node, byName map[string]*assign.Node) {
	random, byName := rand.New(rand.NewPCG(1, 2)), map[string]*assign.Node{}
	for _, obj := range synthetic.Generate(synthetic.Spec{Nodes: n, Pods: 1}).Nodes {
		node := &assign.Node{
			Name: obj.Name, Labels: obj.Labels, Warm: random.IntN(5) == 0,
			Allocatable: map[v1.ResourceName]int64{}, Requested: map[v1.ResourceName]int64{},
		}
		for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			all := obj.Status.Allocatable[name]
			node.Allocatable[name], node.Requested[name] = all.MilliValue(), random.Int64N(all.MilliValue())
		}
		nodes, byName[node.Name] = append(nodes, node), node
	}
	// The controller has them from a map.
	random.Shuffle(n, func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes, byName
}
