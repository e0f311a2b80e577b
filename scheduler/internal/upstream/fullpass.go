package upstream

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// Question is all that decides where a pod without claims goes.
type Question struct {
	Pod     *v1.Pod
	Cluster cluster.Snapshot
	// Selectors are the Services and controllers that may give the pod default spreading.
	Selectors []runtime.Object
	// Replicas selects the pods of the same workload, if they are to span two nodes and zones.
	Replicas labels.Selector
	// DeviceGPUs stands in for the claims that the pod is scored without.
	DeviceGPUs int64
}

// FullPass decides as kube-scheduler would if it scored every node and packed
// whole GPUs, and returns the best nodes. It shares no state with the scheduler,
// and may run on any goroutine.
func (p *Plugins) FullPass(ctx context.Context, q Question) ([]string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f, err := p.frameworkFor(ctx, q)
	if err != nil {
		return nil, err
	}
	state := framework.NewCycleState()
	feasible, err := feasibleNodes(ctx, f, state, q.Pod)
	if err != nil || len(feasible) == 0 {
		return nil, err
	}
	if len(feasible) == 1 {
		return []string{feasible[0].Node().Name}, nil
	}
	if status := f.RunPreScorePlugins(ctx, state, q.Pod, feasible); !status.IsSuccess() {
		return nil, status.AsError()
	}
	scores, status := f.RunScorePlugins(ctx, state, q.Pod, feasible)
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	standings := p.sortBestFirst(q, f, scores)
	var best []string
	for _, s := range scores {
		if standings[s.Name] == standings[scores[0].Name] {
			best = append(best, s.Name)
		}
	}
	return best, nil
}

func (p *Plugins) frameworkFor(ctx context.Context, q Question) (framework.Framework, error) {
	factory := informers.NewFactory(nil)
	devices, err := newDevices(ctx, factory)
	if err != nil {
		return nil, err
	}
	snapshot, nominees := upstreamSnapshot(q.Cluster)
	f, err := newFramework(ctx, plugins.NewInTreeRegistry(), p.config, factory,
		frameworkruntime.WithClientSet(offlineClient()),
		frameworkruntime.WithSnapshotSharedLister(snapshot),
		frameworkruntime.WithSharedDRAManager(devices.manager),
		frameworkruntime.WithPodNominator(nominees),
		frameworkruntime.WithParallelism(1),
	)
	if err != nil {
		return nil, err
	}
	objects := slices.Clone(q.Selectors)
	for name, labels := range q.Cluster.Namespaces {
		objects = append(objects, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	for _, obj := range objects {
		if informer, ok := factory.Local(obj); ok {
			if err := informer.Set(obj); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

func upstreamSnapshot(s cluster.Snapshot) (*cache.Snapshot, nominator) {
	var (
		nodes    []*v1.Node
		pods     []*v1.Pod
		nominees = nominator{byNode: map[string][]fwk.PodInfo{}}
	)
	for _, n := range s.Nodes {
		nodes = append(nodes, n.Node)
		for _, pod := range n.Pods {
			if pod.Spec.NodeName == "" {
				assumed := *pod
				assumed.Spec.NodeName = n.Node.Name
				pod = &assumed
			}
			pods = append(pods, pod)
		}
		for _, pod := range n.Nominees {
			heeded := *pod // Upstream ignores nominees of a lower priority, and these all have to count.
			heeded.Spec.Priority = new(int32(math.MaxInt32))
			info, _ := framework.NewPodInfo(&heeded) // the terms that parse still count
			nominees.byNode[n.Node.Name] = append(nominees.byNode[n.Node.Name], info)
		}
	}
	return cache.NewSnapshot(pods, nodes), nominees
}

// nominator has the one method that filtering calls.
type nominator struct {
	fwk.PodNominator

	byNode map[string][]fwk.PodInfo
}

func (n nominator) NominatedPodsForNode(node string) []fwk.PodInfo { return n.byNode[node] }

func feasibleNodes(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *v1.Pod) ([]fwk.NodeInfo, error) {
	if _, status, _ := f.RunPreFilterPlugins(ctx, state, pod); status.IsRejected() {
		return nil, nil
	} else if !status.IsSuccess() {
		return nil, status.AsError()
	}
	all, err := f.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	var feasible []fwk.NodeInfo
	for _, info := range all {
		switch status := f.RunFilterPluginsWithNominatedPods(ctx, state, pod, info); {
		case status.IsSuccess():
			feasible = append(feasible, info)
		case !status.IsRejected():
			return nil, status.AsError()
		}
	}
	return feasible, nil
}
