// Package play runs a workload of scheduler_perf against an API server, times
// its binds and checks where the pods went.
package play

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

// workers is how many pods upstream creates at once.
const workers = 30

// Options say where a workload runs, and for whom.
type Options struct {
	Client kubernetes.Interface
	Config *rest.Config
	// NamespaceLabels are added to each namespace.
	NamespaceLabels map[string]string
	// SchedulerName is what admission must leave in each pod.
	SchedulerName string
	// Bind, if set, stands in for a scheduler: it is told of each new pod, and
	// nothing waits for a pod to be attempted.
	Bind func(cache.ObjectName)

	// Settle is called once the set-up is done, and Begin and End around the timed part.
	Settle, Begin, End func(context.Context) error
}

// Outcome is what a scheduler did with a workload.
type Outcome struct {
	// Bound is the number of timed pods, and Took the time from the start of the
	// timed part to the last of them. It does not start at the first bind, since a
	// watch falls behind while pods are created and would then show a burst.
	Bound int
	Took  time.Duration
	// Nodes has each pod that was ever bound. Pods and nodes have the same names in every run.
	Nodes map[cache.ObjectName]string
	// Evicted is the number of pods that went although the workload did not delete them.
	Evicted int
}

type player struct {
	Options
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	pods    *tracker
	// stepIndex is that of the step under way.
	stepIndex int
	// unawaited are the pods that are left to a barrier.
	unawaited []*v1.Pod
	timing    bool

	// background is the work that goes on beside later steps, until ending is closed.
	background *errgroup.Group
	ending     chan struct{}
}

// Run plays the workload on an empty cluster.
func Run(ctx context.Context, w *perfsuite.Workload, opts Options) (Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &player{Options: opts, ending: make(chan struct{})}
	p.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(p.Client.Discovery()))
	var err error
	if p.dynamic, err = dynamic.NewForConfig(p.Config); err != nil {
		return Outcome{}, err
	}
	if p.pods, err = track(ctx, p.Client); err != nil {
		return Outcome{}, err
	}
	background, playing := errgroup.WithContext(ctx)
	p.background = background
	background.Go(func() error {
		defer close(p.ending)
		return p.play(playing, w)
	})
	if err := background.Wait(); err != nil {
		return Outcome{}, err
	}

	outcome := p.pods.outcome()
	if outcome.Evicted > 0 && !w.Evicts {
		return Outcome{}, fmt.Errorf("%d pods were evicted, though there was room for all", outcome.Evicted)
	}
	state, err := readState(ctx, p.Client)
	if err != nil {
		return Outcome{}, err
	}
	return outcome, state.check()
}

func (p *player) play(ctx context.Context, w *perfsuite.Workload) error {
	err := parallel(ctx, len(w.Namespaces), workers, func(ctx context.Context, i int) error {
		namespace := w.Namespaces[i].DeepCopy()
		for key, value := range p.NamespaceLabels {
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, key, value)
		}
		_, err := p.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	settle := sync.OnceValue(func() error { return p.Settle(ctx) })
	for i, step := range w.Steps {
		p.stepIndex = i
		if endsSetUp(step) {
			if err := settle(); err != nil {
				return err
			}
		}
		if err := p.step(ctx, step); err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
	}
	return nil
}

// endsSetUp is true of the steps after which a pause would change the workload.
func endsSetUp(step perfsuite.Step) bool {
	switch step := step.(type) {
	case *perfsuite.CreatePods:
		return step.CollectMetrics || step.SkipWait
	case *perfsuite.StartCollecting, *perfsuite.Churn, *perfsuite.DeletePods:
		return true
	}
	return false
}

func (p *player) step(ctx context.Context, step perfsuite.Step) error {
	switch step := step.(type) {
	case *perfsuite.CreateNodes:
		return p.createNodes(ctx, step)
	case *perfsuite.CreateAny:
		return p.createAny(ctx, step.Objects)
	case *perfsuite.UpdateAny:
		return p.updateAny(ctx, step)
	case *perfsuite.Churn:
		return p.churn(ctx, step)
	case *perfsuite.AllocateClaims:
		return p.allocateClaims(ctx, step.Namespace)
	case *perfsuite.StartCollecting:
		return p.begin(ctx, step.Selection)
	case *perfsuite.StopCollecting:
		return p.end(ctx)
	case *perfsuite.CreatePods:
		return p.createPods(ctx, step)
	case *perfsuite.DeletePods:
		return p.deletePods(ctx, step)
	case *perfsuite.Barrier:
		return p.barrier(ctx, step)
	}
	return errors.ErrUnsupported
}

func (p *player) begin(ctx context.Context, counted perfsuite.Selection) error {
	err := p.Begin(ctx)
	p.timing = true
	p.pods.begin(counted)
	return err
}

func (p *player) end(ctx context.Context) error {
	p.timing = false
	p.pods.end()
	return p.End(ctx)
}
