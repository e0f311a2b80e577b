package scenarios

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/density"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const bestFit = "best-fit"

// podList is one of the trace's lists of pods, perhaps in other proportions.
type podList struct {
	folder, name string
	// copies says how often each pod counts. With nil, once.
	copies func(trace.Pod) int
}

func traces(s bench.Settings) []bench.Scenario {
	if s.Traces == "" {
		return nil
	}
	const margin = 0.3
	usual, models := podList{folder: s.Traces, name: "default"}, podList{folder: s.Traces, name: "gpuspec33"}
	sliced, multi := usual, usual
	sliced.copies = func(p trace.Pod) int {
		if p.Percent(trace.Shared) < 100 {
			return 1
		}
		return 0
	}
	multi.copies = func(p trace.Pod) int {
		if p.GPUs > 1 {
			return 100
		}
		return 1
	}
	return []bench.Scenario{
		pack("default", "the default list", usual, atLeast(95.4-margin, density.Allocated)),
		pack("gpuspec33", "a third naming GPU models", models, atLeast(94.6-margin, density.Allocated)),
		pack("slices", "only the pods that want part of a GPU", sliced),
		pack("multi", "the pods with several GPUs a hundred times as common", multi),
		decideTrace(s, usual), decideTrace(s, models),
	}
}

func pack(name, title string, list podList, targets ...results.Target) bench.Scenario {
	contender := func(name string, policy density.Policy) bench.Contender {
		return list.contender(name, func(ctx context.Context, _ bench.Profiles, t synthetic.Trace) (results.Sample, error) {
			return density.Measure(ctx, policy, t.Nodes, t.Pods)
		})
	}
	return bench.Scenario{
		Name:  "trace-pack-" + name,
		Title: "Packing shared GPUs: " + title,
		Method: fmt.Sprintf("The trace's GPU nodes, with %d slots a card. Pods come one by one until they have asked for %d%% of the GPUs, and none leaves. The mean of %d seeds.",
			trace.SlotsPerCard, density.DemandPercent, density.Seeds),
		Metrics:    []results.Metric{density.Allocated, density.Worst},
		Contenders: []bench.Contender{contender(stencil, offline.Pack), contender(bestFit, density.BestFit)},
		Targets:    append(targets, shown(density.Allocated, bestFit)),
		Rounds:     1,
	}
}

func decideTrace(s bench.Settings, list podList) bench.Scenario {
	window := cmp.Or(s.Window, 2*time.Second) // On whole GPUs it could not place them all.
	return bench.Scenario{
		Name:  "trace-decide-" + list.name,
		Title: "The trace's " + list.name + " list, no API server",
		Method: fmt.Sprintf("All of its pods as Job pods on its GPU nodes. Stencil shares the GPUs, and its time includes the pods that must wait. "+
			"kube-scheduler takes them whole, and runs for the first %s, while all pods fit.", window),
		Metrics: decisionMetrics,
		Contenders: []bench.Contender{
			list.contender(stencil, func(ctx context.Context, profiles bench.Profiles, t synthetic.Trace) (results.Sample, error) {
				t.Form = trace.Shared
				return offline.Stencil(stencil, synthetic.Spec{Trace: &t}, 0).Run(ctx, profiles)
			}),
			list.contender(kube, func(ctx context.Context, profiles bench.Profiles, t synthetic.Trace) (results.Sample, error) {
				return offline.Kube(kube, synthetic.Spec{Trace: &t}, kubescheduler.Defaults, window).Run(ctx, profiles)
			}),
		},
		Targets:  []results.Target{atLeast(10, offline.Rate, kube)},
		Rounds:   3,
		Isolated: true,
	}
}

// contender reads the files only when it runs.
func (l podList) contender(name string, run func(context.Context, bench.Profiles, synthetic.Trace) (results.Sample, error)) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		nodes, nodesErr := trace.ReadNodes(filepath.Join(l.folder, "openb_node_list_gpu_node.csv"))
		rows, podsErr := trace.ReadPods(filepath.Join(l.folder, "openb_pod_list_"+l.name+".csv"))
		if err := errors.Join(nodesErr, podsErr); err != nil {
			return nil, err
		}
		pods := rows
		if l.copies != nil {
			pods = nil
			for _, row := range rows {
				pods = append(pods, slices.Repeat([]trace.Pod{row}, l.copies(row))...)
			}
		}
		return run(ctx, profiles, synthetic.Trace{Nodes: nodes, Pods: pods})
	}}
}
