// Package replay submits a cluster trace to a sandbox, lets a scheduler place
// it, and checks the outcome from the API server's objects alone.
package replay

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/progress"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const (
	namespace = "replay"
	// A thousand device plugins at once overload the sandbox's API server, and would all seem stalled.
	stencilConfig = "scheduler: {gpuLockTimeout: 2m}"
)

// Options describe a replay.
type Options struct {
	NodesFile, PodsFile string
	// Schedulers take turns, each on a new cluster: sandbox.Stencil, sandbox.Kube
	// or both. With none, the trace is only read and described.
	Schedulers []sandbox.Scheduler
	// WholeGPUs has Stencil count a part of a GPU as a whole one, as kube-scheduler must.
	WholeGPUs bool
	// Dir gets a directory of logs for each scheduler.
	Dir string
}

type replay struct {
	out       io.Writer
	nodes     []*v1.Node
	workloads []*appsv1.Deployment
	pods      int
}

// result is one scheduler's turn.
type result struct {
	scheduler string
	submit    time.Duration  // Until every pod exists.
	place     time.Duration  // From the scheduler's start to its last binding.
	usage     *sandbox.Usage // Nil where there is no /proc.
	metrics   sandbox.Metrics
	form      trace.Form
	trace.Verdict
}

// Run replays the trace and prints the figures. It fails if a final check does.
func Run(ctx context.Context, out io.Writer, opts Options) error {
	nodes, err := trace.ReadNodes(opts.NodesFile)
	if err != nil {
		return err
	}
	pods, err := trace.ReadPods(opts.PodsFile)
	if err != nil {
		return err
	}
	stencilForm := trace.Shared
	if opts.WholeGPUs {
		stencilForm = trace.Whole
	}
	describe(out, nodes, pods, stencilForm)
	var results []result
	for _, scheduler := range opts.Schedulers {
		form := stencilForm
		if scheduler == sandbox.Kube {
			form = trace.Whole
		}
		r := replay{out: out, nodes: nodeObjects(nodes, form), workloads: workloads(pods, form), pods: len(pods)}
		result, err := r.turn(ctx, scheduler, filepath.Join(opts.Dir, string(scheduler)))
		if err != nil {
			return err
		}
		result.form = form
		results = append(results, result)
	}
	return report(out, results)
}

// turn starts the scheduler only once all pods exist: creating them takes longer
// than placing them, and would hide the difference between schedulers.
func (r replay) turn(ctx context.Context, scheduler sandbox.Scheduler, dir string) (result, error) {
	res := result{scheduler: sandbox.StencilName}
	if scheduler == sandbox.Kube {
		res.scheduler = sandbox.KubeSchedulerName
	}
	fmt.Fprintf(r.out, "\nStarting a cluster for %s\n", res.scheduler)
	c, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Scheduler: sandbox.None, SkipInstall: scheduler == sandbox.Kube})
	if err != nil {
		return res, err
	}
	defer c.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tracker := progress.Track(ctx, c, namespace)
	if err := c.AddNodes(ctx, r.nodes); err != nil {
		return res, err
	}

	began := time.Now()
	if err := r.submit(ctx, c, tracker); err != nil {
		return res, err
	}
	res.submit, began = time.Since(began), time.Now()
	process, err := start(ctx, c, scheduler)
	if err != nil {
		return res, err
	}
	if err := tracker.Wait(ctx, r.out, "Scheduling", progress.Decided, r.pods); err != nil {
		return res, err
	}
	res.place = max(0, tracker.Counts().LastBind.Sub(began))
	if usage, err := process.Usage(); err == nil {
		res.usage = &usage
	}
	if res.metrics, err = process.Metrics(ctx); err != nil {
		return res, err
	}
	res.Verdict, err = r.judge(ctx, c)
	return res, err
}

func (r replay) submit(ctx context.Context, c *sandbox.Cluster, tracker *progress.Tracker) error {
	// The label does nothing where Stencil is not installed.
	if err := c.AddNamespace(ctx, namespace, map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}); err != nil {
		return err
	}
	for _, workload := range r.workloads {
		if _, err := c.Client.AppsV1().Deployments(namespace).Create(ctx, workload, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating %s: %w", workload.Name, err)
		}
	}
	return tracker.Wait(ctx, r.out, "Submitting", progress.Created, r.pods)
}

func start(ctx context.Context, c *sandbox.Cluster, scheduler sandbox.Scheduler) (*sandbox.Process, error) {
	if scheduler == sandbox.Kube {
		return c.StartKubeScheduler(ctx, sandbox.KubeSchedulerOptions{})
	}
	return c.StartStencil(ctx, sandbox.StencilOptions{Config: stencilConfig})
}

func (r replay) judge(ctx context.Context, c *sandbox.Cluster) (trace.Verdict, error) {
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return trace.Verdict{}, err
	}
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return trace.Verdict{}, err
	}
	v := trace.Check(nodes.Items, pods.Items)
	if len(nodes.Items) != len(r.nodes) || len(pods.Items) != r.pods {
		v.Problems = append(v.Problems,
			fmt.Sprintf("the cluster has %d nodes and %d pods, the trace %d and %d", len(nodes.Items), len(pods.Items), len(r.nodes), r.pods))
	}
	return v, nil
}
