package upstream

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Prepared holds the plugins that read only the pod and one node, after their PreFilter
// and PreScore for a class of pods. Those read the pod alone, so the result never goes stale.
type Prepared struct {
	// Refusal is set if a PreFilter rules out every node, or has failed.
	Refusal *fwk.Status
	// ScoreErr is set if the pod cannot be scored.
	ScoreErr error

	pod                       *v1.Pod
	state                     fwk.CycleState
	node, usage               []fwk.FilterPlugin
	taintScore, affinityScore fwk.ScorePlugin
}

// Prepare runs the plugins' PreFilter and PreScore for a pod. Later calls
// give the plugins the class's exemplar in its place.
func (p *Plugins) Prepare(ctx context.Context, pod, exemplar *v1.Pod) *Prepared {
	prepared := &Prepared{pod: exemplar, state: framework.NewCycleState()}
	prepared.node, prepared.Refusal = preFilter(ctx, prepared.state, pod, p.node)
	if prepared.Refusal == nil {
		prepared.usage, prepared.Refusal = preFilter(ctx, prepared.state, pod, p.usage)
	}
	if prepared.Refusal == nil {
		prepared.taintScore = prepared.preScore(ctx, p.taintScore)
		prepared.affinityScore = prepared.preScore(ctx, p.affinityScore)
	}
	return prepared
}

// preScore returns the plugin if it has something to say of the pod.
func (p *Prepared) preScore(ctx context.Context, plugin fwk.ScorePlugin) fwk.ScorePlugin {
	pre, ok := plugin.(fwk.PreScorePlugin)
	if !ok {
		return nil
	}
	status := pre.PreScore(ctx, p.state, p.pod, nil)
	if status.IsSuccess() {
		return plugin
	}
	if !status.IsSkip() {
		p.ScoreErr = fmt.Errorf("running PreScore plugin %q: %w", plugin.Name(), status.AsError())
	}
	return nil
}

// FilterNode gives the verdict that depends on the node object alone: nil, or a refusal.
func (p *Prepared) FilterNode(ctx context.Context, info fwk.NodeInfo) *fwk.Status {
	return filter(ctx, p.state, p.pod, info, p.node)
}

// ScoreNode gives the raw scores that depend on the node object alone: the
// number of soft taints not tolerated, and the weight of the preferences met.
func (p *Prepared) ScoreNode(ctx context.Context, info fwk.NodeInfo) (taints, affinity int64) {
	// Neither plugin can fail once its PreScore has passed.
	if p.taintScore != nil {
		taints, _ = p.taintScore.Score(ctx, p.state, p.pod, info)
	}
	if p.affinityScore != nil {
		affinity, _ = p.affinityScore.Score(ctx, p.state, p.pod, info)
	}
	return taints, affinity
}

// Approve runs all of the prepared filters for a pod of the class.
func (p *Prepared) Approve(ctx context.Context, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if status := filter(ctx, p.state, pod, info, p.node); status != nil {
		return status
	}
	return filter(ctx, p.state, pod, info, p.usage)
}

// preFilter returns the filters that apply to the pod, and the first refusal.
func preFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, all []fwk.FilterPlugin) ([]fwk.FilterPlugin, *fwk.Status) {
	var apply []fwk.FilterPlugin
	for _, plugin := range all {
		var status *fwk.Status
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok {
			var result *fwk.PreFilterResult
			if result, status = pre.PreFilter(ctx, state, pod, nil); !result.AllNodes() {
				apply = slices.Insert(apply, 0, fwk.FilterPlugin(namedNodes{plugin, result}))
			}
		}
		switch {
		case status.IsSuccess():
			apply = append(apply, plugin)
		case !status.IsSkip():
			return nil, attribute(status, "PreFilter", plugin)
		}
	}
	return apply, nil
}

// namedNodes refuses the nodes that a plugin's PreFilter left out. Its Filter
// would too, but kube-scheduler's message gives this reason before any other.
type namedNodes struct {
	fwk.Plugin
	*fwk.PreFilterResult
}

func (n namedNodes) Filter(_ context.Context, _ fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if n.NodeNames.Has(info.Node().Name) {
		return nil
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) didn't satisfy plugin(s) ["+n.Name()+"]")
}

func filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo, plugins []fwk.FilterPlugin) *fwk.Status {
	for _, plugin := range plugins {
		if status := plugin.Filter(ctx, state, pod, info); !status.IsSuccess() {
			return attribute(status, "Filter", plugin)
		}
	}
	return nil
}

func attribute(status *fwk.Status, step string, plugin fwk.Plugin) *fwk.Status {
	if !status.IsRejected() {
		status = fwk.AsStatus(fmt.Errorf("running %s plugin %q: %w", step, plugin.Name(), status.AsError()))
	}
	return status.WithPlugin(plugin.Name())
}
