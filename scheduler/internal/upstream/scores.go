package upstream

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// Scores is the scoring of FullPass, for nodes that the caller has chosen. The best comes first.
func (p *Plugins) Scores(ctx context.Context, q Question, candidates sets.Set[string]) ([]verdict.Score, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f, err := p.frameworkFor(ctx, q)
	if err != nil {
		return nil, err
	}
	nodes, err := f.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n fwk.NodeInfo) bool { return !candidates.Has(n.Node().Name) })
	state := framework.NewCycleState()
	_, status, _ := f.RunPreFilterPlugins(ctx, state, q.Pod)
	if status.IsSuccess() {
		status = f.RunPreScorePlugins(ctx, state, q.Pod, nodes)
	}
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	given, status := f.RunScorePlugins(ctx, state, q.Pod, nodes)
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	standings := p.sortBestFirst(q, f, given)
	scores := make([]verdict.Score, len(given))
	for i, node := range given {
		scores[i] = verdict.Score{Node: node.Name, Waste: standings[node.Name].waste, Total: node.TotalScore, Plugins: map[string]int64{}}
		for _, plugin := range node.Scores {
			scores[i].Plugins[plugin.Name] = plugin.Score
		}
	}
	return scores, nil
}
