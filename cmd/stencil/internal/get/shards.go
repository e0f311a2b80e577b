package get

import (
	"cmp"
	"context"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

type shard struct {
	// Name is empty for the nodes that no shard owns.
	Name      string `json:"name"`
	Scheduler string `json:"scheduler,omitempty"`
	Nodes     int    `json:"nodes"`
	MinNodes  int32  `json:"minNodes"`
	MaxNodes  *int32 `json:"maxNodes,omitempty"`
	// Placed counts any scheduler's pods on the shard's nodes, and Waiting those that wait for its own.
	counts
	Requested   v1.ResourceList `json:"requested,omitempty"`
	Allocatable v1.ResourceList `json:"allocatable,omitempty"`
	Status      string          `json:"status,omitempty"`
}

var shards = &table[*shard]{
	plural: "shards", aliases: []string{"nodeshards", "nodeshard"}, named: "shard", labelled: "shards",
	offered: []snapshot.Kind{snapshot.Shards},
	short:   "List the node shards, with their nodes and usage",
	long: `List the node shards, and the nodes that none owns. PODS counts any scheduler's
pods on a shard's nodes, and WAITING the pods that wait for its scheduler.`,
	example: `  stencil get shards
  stencil get shards -o wide`,
	query:   snapshot.Query{Kinds: []snapshot.Kind{snapshot.Shards, snapshot.Nodes, snapshot.Pods}, Optional: snapshot.Devices},
	list:    listShards,
	columns: []string{"NAME", "SCHEDULER", "NODES", "PODS", "WAITING", "CPU", "MEMORY"},
	wide:    []string{"MIN", "MAX", "STATUS", "GPUS"},
	row: func(s *shard) []string {
		bar := func(name v1.ResourceName) string { return term.Bar(term.Share(s.Requested[name], s.Allocatable[name])) }
		most := none
		if s.MaxNodes != nil {
			most = strconv.Itoa(int(*s.MaxNodes))
		}
		return []string{
			cmp.Or(s.Name, none), cmp.Or(s.Scheduler, none), term.Number(s.Nodes), term.Number(s.Placed), term.Number(s.Waiting),
			bar(v1.ResourceCPU), bar(v1.ResourceMemory), strconv.Itoa(int(s.MinNodes)), most, cmp.Or(s.Status, none),
			term.Amount(hami.ResourceCount, s.Requested[hami.ResourceCount]) + "/" + term.Amount(hami.ResourceCount, s.Allocatable[hami.ResourceCount]),
		}
	},
}

func listShards(ctx context.Context, v *view) (items []*shard, _ error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	unowned := &shard{Requested: v1.ResourceList{}, Allocatable: v1.ResourceList{}}
	byName, byScheduler := map[string]*shard{}, map[string][]*shard{}
	for _, obj := range snapshot.All[*v1alpha1.NodeShard](v.objects) {
		s := &shard{
			Name: obj.Name, Scheduler: obj.Spec.SchedulerName, MinNodes: obj.Spec.MinNodes, MaxNodes: obj.Spec.MaxNodes,
			Requested: v1.ResourceList{}, Allocatable: v1.ResourceList{},
		}
		if c := meta.FindStatusCondition(obj.Status.Conditions, v1alpha1.NodeShardMinimumMet); c != nil {
			s.Status = c.Reason
		}
		if byName[s.Name], byScheduler[s.Scheduler] = s, append(byScheduler[s.Scheduler], s); v.wants(s.Name, obj.Labels) {
			items = append(items, s)
		}
	}
	holdings, byNode := sim.Holdings(), map[string]*shard{}
	for _, node := range snapshot.All[*v1.Node](v.objects) {
		s := cmp.Or(byName[node.Labels[v1alpha1.ShardLabel]], unowned)
		byNode[node.Name] = s
		s.Nodes++
		model.Add(s.Requested, holdings.Nodes[node.Name])
		model.Add(s.Allocatable, holdings.Capacities[node.Name])
	}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		switch owners := byScheduler[pod.Spec.SchedulerName]; {
		case byNode[pod.Spec.NodeName] != nil:
			byNode[pod.Spec.NodeName].add(pod)
		case !model.Waits(pod):
		case len(owners) == 0:
			unowned.add(pod)
		default:
			for _, s := range owners {
				s.add(pod)
			}
		}
	}
	if len(byName) > 0 && unowned.Nodes > 0 && len(v.names) == 0 && v.selector.Empty() {
		items = append(items, unowned)
	}
	return items, nil
}
