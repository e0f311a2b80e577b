package upstream

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Judge holds the plugins that read only the pod and one node, prepared for a
// class of pods. What they prepare comes from the pod alone, so it never goes stale.
type Judge struct {
	// Refusal is set if the pod rules out every node by itself, or is an error.
	Refusal *fwk.Status
	// ScoreErr is set if the pod cannot be scored.
	ScoreErr error

	pod                       *v1.Pod
	state                     fwk.CycleState
	node, usage               []fwk.FilterPlugin
	taintScore, affinityScore fwk.ScorePlugin
}

// NewJudge prepares the plugins with a pod. The exemplar stands for that pod
// from then on.
func (p *Plugins) NewJudge(ctx context.Context, pod, exemplar *v1.Pod) *Judge {
	j := &Judge{pod: exemplar, state: framework.NewCycleState()}
	if j.node, j.Refusal = preFilter(ctx, j.state, pod, p.node); j.Refusal != nil {
		return j
	}
	if j.usage, j.Refusal = preFilter(ctx, j.state, pod, p.usage); j.Refusal != nil {
		return j
	}
	j.taintScore = j.preScore(ctx, p.taintScore)
	j.affinityScore = j.preScore(ctx, p.affinityScore)
	return j
}

// preScore returns the plugin if it has something to say of the pod.
func (j *Judge) preScore(ctx context.Context, plugin fwk.ScorePlugin) fwk.ScorePlugin {
	pre, ok := plugin.(fwk.PreScorePlugin)
	if !ok {
		return nil
	}
	status := pre.PreScore(ctx, j.state, j.pod, nil)
	if status.IsSuccess() {
		return plugin
	}
	if !status.IsSkip() {
		j.ScoreErr = fmt.Errorf("running PreScore plugin %q: %w", plugin.Name(), status.AsError())
	}
	return nil
}

// FilterNode gives the verdict that depends on the node object alone: nil, or a refusal.
func (j *Judge) FilterNode(ctx context.Context, info fwk.NodeInfo) *fwk.Status {
	return filter(ctx, j.state, j.pod, info, j.node)
}

// ScoreNode gives the raw scores that depend on the node object alone: the
// number of soft taints not tolerated, and the weight of the preferences met.
func (j *Judge) ScoreNode(ctx context.Context, info fwk.NodeInfo) (taints, affinity int64) {
	// Neither plugin can fail once its PreScore has passed.
	if j.taintScore != nil {
		taints, _ = j.taintScore.Score(ctx, j.state, j.pod, info)
	}
	if j.affinityScore != nil {
		affinity, _ = j.affinityScore.Score(ctx, j.state, j.pod, info)
	}
	return taints, affinity
}

// Approve runs all of the Judge's filters for a pod of its class.
func (j *Judge) Approve(ctx context.Context, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if status := filter(ctx, j.state, pod, info, j.node); status != nil {
		return status
	}
	return filter(ctx, j.state, pod, info, j.usage)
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
