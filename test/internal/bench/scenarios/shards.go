package scenarios

import (
	"fmt"
	"math"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

func shards(s bench.Settings) []bench.Scenario {
	const (
		shardCount, podsPerNode = 10, 10
		list, large, alone      = "list-nodes", "stencil-large", "stencil-alone"
	)
	many, few := 10*s.Nodes, s.Pods/podsPerNode
	nLogN := math.Floor(100*math.Log(float64(many))/math.Log(float64(s.Nodes))) / 10

	return []bench.Scenario{{
		Name:  "shards-assign",
		Title: "Assigning nodes to shards",
		Method: fmt.Sprintf("%s unowned nodes of random loads go to %d shards with overlapping ranges; %s has %s. %s is the fastest of 5 lists of those nodes from the API server's cache. The second target is the growth of n log n.",
			count(s.Nodes), shardCount, large, count(many), list),
		Metrics: []results.Metric{offline.WholeCluster, offline.Unchanged, offline.Assigned},
		Contenders: []bench.Contender{
			offline.Assign(stencil, s.Nodes, shardCount), offline.Assign(large, many, shardCount), once(online.ListNodes(list, s.Nodes, offline.WholeCluster)),
		},
		Targets: []results.Target{
			atMost(1, offline.WholeCluster, list),
			{Metric: offline.WholeCluster, Contender: large, Against: []string{stencil}, Bound: results.AtMost, Limit: nLogN},
		},
		Rounds: 7,
	}, {
		Name:  "shards-sync",
		Title: "The shard controller under load, through the API server",
		Method: fmt.Sprintf("%s nodes are assigned to the example pair of shards. A burst of %s running pods, written straight into etcd, takes each to 58%% of its CPU. The load then goes to 62, 58, 72 and 68%%, with no minimum stay, and rests.",
			count(few), count(few*podsPerNode)),
		Metrics:    []results.Metric{online.BurstSyncs, online.BurstCPU, online.JitterMoves, online.RestWrites, online.LabelRate, online.WritesPerNode},
		Contenders: []bench.Contender{online.ShardController(stencil, few, podsPerNode)},
		Targets:    []results.Target{atMost(3, online.BurstSyncs), atMost(0, online.JitterMoves), atMost(0, online.RestWrites)},
		Rounds:     1,
	}, {
		Name:       "shards-instances",
		Title:      "Two instances beside one, through the API server",
		Method:     fmt.Sprintf("%s wait. Two instances have half of the nodes and pods each; %s has all. CPU is that of all instances, and memory that of the largest.", plain(s), alone),
		Metrics:    []results.Metric{online.Rate, online.Bound, online.WholeCPU, online.Memory},
		Contenders: []bench.Contender{online.Instances(stencil, 2, plain(s)), online.Instances(alone, 1, plain(s))},
		Targets:    []results.Target{shown(online.Rate, alone), shown(online.WholeCPU, alone), shown(online.Memory, alone)},
		Rounds:     1,
	}}
}
