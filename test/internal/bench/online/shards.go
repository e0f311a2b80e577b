package online

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/deploy/examples"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of the shard controller.
var (
	BurstSyncs    = results.Metric{Name: "syncs_for_burst", Label: "Syncs for the burst"}
	BurstCPU      = results.Metric{Name: "cpu_microseconds_per_event", Label: "CPU a pod event, with its decoding, µs"}
	JitterMoves   = results.Metric{Name: "moves_for_jitter", Label: "Nodes moved by jitter"}
	LabelRate     = results.Metric{Name: "nodes_labelled_per_second", Label: "Unowned nodes assigned a second"}
	WritesPerNode = results.Metric{Name: "writes_per_node", Label: "API writes an unowned node"}
)

// shardRest outlasts the pause after which the controller acts on a change of load.
const shardRest = 3 * time.Second

// ListNodes times one list of the nodes from the API server, in protobuf, once its cache is warm.
func ListNodes(name string, nodes int, metric results.Metric) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		if err := l.seed(ctx, synthetic.Generate(synthetic.Spec{Nodes: nodes, Pods: 1}), nil, nil); err != nil {
			return nil, err
		}
		if err := l.settle(ctx); err != nil {
			return nil, err
		}
		var times []float64
		for range 5 {
			began := time.Now()
			list, err := l.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
			if err != nil {
				return nil, err
			} else if len(list.Items) != nodes {
				return nil, fmt.Errorf("%d of %d nodes were listed", len(list.Items), nodes)
			}
			times = append(times, milliseconds(time.Since(began)))
		}
		sample := results.Sample{}
		sample.Set(metric, slices.Min(times))
		return sample, nil
	})
}

// ShardController runs the controller alone, with the example pair of shards. A burst
// of pods takes every node to 58% of its CPU. Then that swings across 60% and back.
func ShardController(name string, nodes, podsPerNode int) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		w := synthetic.Generate(synthetic.Spec{Nodes: nodes, Pods: 1})
		if err := l.seed(ctx, w, nil, nil); err != nil {
			return nil, err
		}
		// With no stay, only the hysteresis can keep a node in place.
		p, err := l.StartStencil(ctx, sandbox.StencilOptions{Args: []string{"--components=shards"}, Config: "shards: {minimumStay: 0s}"})
		if err != nil {
			return nil, err
		}
		trial := shardTrial{lab: l, process: p, nodes: w.Nodes, sample: results.Sample{}}
		for _, phase := range []func(context.Context) error{
			trial.assign,
			func(ctx context.Context) error { return trial.burst(ctx, podsPerNode) },
			trial.jitter,
		} {
			if err := phase(ctx); err != nil {
				return nil, err
			}
		}
		writes, err := l.writesAtRest(ctx, shardRest)
		trial.sample.Set(RestWrites, writes)
		return trial.sample, err
	})
}

type shardTrial struct {
	*lab
	process *sandbox.Process
	nodes   []*v1.Node
	sample  results.Sample
}

// growth returns by how much work raises a metric, once the controller has come to rest.
func (t shardTrial) growth(ctx context.Context, read func(sandbox.Metrics) float64, work func() error) (float64, error) {
	before, err := t.process.Metrics(ctx)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	if err := t.rest(ctx); err != nil {
		return 0, err
	}
	after, err := t.process.Metrics(ctx)
	return read(after) - read(before), err
}

func (t shardTrial) rest(ctx context.Context) error {
	if err := t.settle(ctx); err != nil {
		return err
	}
	return sleep(ctx, shardRest)
}

func shardMoves(m sandbox.Metrics) float64 { return m.Sum("stencil_shard_moves_total") }
func shardSyncs(m sandbox.Metrics) float64 { return m.Sum("stencil_shard_syncs_total") }

func (t shardTrial) assign(ctx context.Context) error {
	nodes := float64(len(t.nodes))
	writes, err := t.growth(ctx, writesSent, func() error {
		began := time.Now()
		if err := t.Apply(ctx, "", []byte(examples.ShardPair)); err != nil {
			return err
		}
		defer func() { t.sample.Set(LabelRate, nodes/time.Since(began).Seconds()) }()
		return until(ctx, func(ctx context.Context) (bool, error) {
			metrics, err := t.process.Metrics(ctx)
			return shardMoves(metrics) >= nodes, err
		})
	})
	t.sample.Set(WritesPerNode, writes/nodes)
	return err
}

func (t shardTrial) burst(ctx context.Context, podsPerNode int) error {
	pods := synthetic.Load("burst", t.nodes, len(t.nodes)*podsPerNode, int64(580/podsPerNode))
	before, err := cpuOf(t.process.PID())
	if err != nil {
		return err
	}
	syncs, err := t.growth(ctx, shardSyncs, func() error { return t.put(ctx, pods) })
	if err != nil {
		return err
	} else if syncs == 0 {
		return fmt.Errorf("%d pods caused no sync, though they cross a threshold", len(pods))
	}
	after, err := cpuOf(t.process.PID())
	t.sample.Set(BurstSyncs, syncs)
	t.sample.Set(BurstCPU, 1e3*milliseconds(after-before)/float64(len(pods)))
	return err
}

// jitter swings by 2 points around the end of batch's range, and then around the start of the agents'.
func (t shardTrial) jitter(ctx context.Context) error {
	moves, err := t.growth(ctx, shardMoves, func() error {
		for _, permille := range []int64{40, 0, 140, 100} {
			if err := t.put(ctx, synthetic.Load("jitter", t.nodes, len(t.nodes), permille)); err != nil {
				return err
			}
			if err := t.rest(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	t.sample.Set(JitterMoves, moves)
	return err
}

// put gives each pod a resource version of its own, so that no watch can miss one.
func (t shardTrial) put(ctx context.Context, pods []*v1.Pod) error {
	for _, pod := range pods {
		if err := t.store.put(ctx, []runtime.Object{pod}); err != nil {
			return err
		}
	}
	return nil
}

// Instances has several instances drain a backlog, each with an equal part of the
// nodes and templates. The clock runs from the first bind to the last.
func Instances(name string, instances int, spec synthetic.Spec) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		w := synthetic.Generate(spec)
		names := divide(w, instances)
		probe := synthetic.Probe()
		probe.Spec.SchedulerName = names[0]
		if err := l.seed(ctx, w, w.Owners, append(slices.Clone(w.Pending), probe)); err != nil {
			return nil, err
		}
		for _, name := range names {
			const manifest = "apiVersion: stencil.sh/v1alpha1\nkind: NodeShard\nmetadata: {name: %s}\nspec: {schedulerName: %[1]s}"
			if err := l.Apply(ctx, "", fmt.Appendf(nil, manifest, name)); err != nil {
				return nil, err
			}
		}
		if err := l.startControllers(ctx); err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		binds, err := l.observe(ctx)
		if err != nil {
			return nil, err
		}
		var starts errgroup.Group
		for _, name := range names {
			starts.Go(func() error {
				_, err := l.StartStencil(ctx, sandbox.StencilOptions{Name: name, Args: []string{"--scheduler-name=" + name, "--components=-webhook"}})
				return err
			})
		}
		if err := starts.Wait(); err != nil {
			return nil, err
		}
		if err := binds.await(ctx, 1+len(w.Pending), 0); err != nil {
			return nil, err
		}
		sample, err := l.sampleInstances(names, binds)
		if err == nil {
			_, err = l.check(ctx, w, false)
		}
		return sample, err
	})
}

// divide gives nodes and pods to instances, as a controller that had finished would have.
func divide(w *synthetic.Workload, instances int) (names []string) {
	for i := range instances {
		names = append(names, fmt.Sprint("stencil-", i))
	}
	for i, node := range w.Nodes {
		name := names[i%instances]
		node.Labels[v1alpha1.ShardLabel] = name
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.ShardRecordAnnotation, shard.Record{Owner: shard.Owner{Shard: name, Scheduler: name}}.String())
	}
	for i, pod := range w.Pending {
		pod.Spec.SchedulerName = names[i%instances]
	}
	return names
}

// sampleInstances adds up the instances' CPU, and gives the memory of the largest.
func (l *lab) sampleInstances(names []string, binds *observer) (results.Sample, error) {
	var all usage
	for _, name := range names {
		used, err := usageOf(l.Process(name).PID())
		if err != nil {
			return nil, err
		}
		all.cpu, all.peakBytes = all.cpu+used.cpu, max(all.peakBytes, used.peakBytes)
	}
	pods, took := binds.span()
	sample := results.Sample{}
	sample.Set(Rate, float64(pods)/took.Seconds())
	sample.Set(Bound, float64(pods))
	sample.Set(WholeCPU, milliseconds(all.cpu)/float64(pods))
	sample.Set(Memory, float64(all.peakBytes)/1e6)
	return sample, nil
}
