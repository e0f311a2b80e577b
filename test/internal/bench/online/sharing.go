package online

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of two schedulers on the same nodes.
var (
	Rejected     = results.Metric{Name: "pods_rejected", Label: "Pods that a kubelet rejected"}
	StencilSlots = results.Metric{Name: "slots_to_stencil", Label: "Slots that Stencil got"}
	KubeSlots    = results.Metric{Name: "slots_to_kube", Label: "Slots that kube-scheduler got"}
	RefillP50    = results.Metric{Name: "refill_p50_milliseconds", Label: "Deletion to the next start, p50, ms"}
	RefillMax    = results.Metric{Name: "refill_max_milliseconds", Label: "Deletion to the next start, longest, ms"}
	ArbiterCalls = results.Metric{Name: "arbiter_calls_per_pod", Label: "Calls to the arbiter a bound pod"}
	FailedOpen   = results.Metric{Name: "arbiter_calls_failed_open", Label: "Calls that failed open"}
)

// KubeBesideStencil is kube-scheduler with its defaults, while an idle Stencil
// leads and either reviews its Bindings or does not. See Kube for the window.
func KubeBesideStencil(arbiter bool, window time.Duration) Scheduler {
	s := Kube(kubescheduler.Defaults, window)
	s.name = v1.DefaultSchedulerName
	s.start = func(ctx context.Context, l *lab, _ *synthetic.Workload, _ string) error {
		return l.startBoth(ctx, arbiter)
	}
	return s
}

func (l *lab) startBoth(ctx context.Context, arbiter bool) error {
	if !arbiter {
		if err := l.RemoveArbiter(ctx); err != nil {
			return err
		}
	}
	stencil, err := l.StartStencil(ctx, sandbox.StencilOptions{})
	if err != nil {
		return err
	}
	if err := until(ctx, func(context.Context) (bool, error) { return !arbiter || stencil.Arbitrates(), nil }); err != nil {
		return fmt.Errorf("waiting until Stencil arbitrates: %w", err)
	}
	if err := l.settle(ctx); err != nil {
		return err
	}
	_, err = l.StartKubeScheduler(ctx, sandbox.KubeSchedulerOptions{})
	return err
}

// countArbiterCalls adds what the API server has counted.
func (l *lab) countArbiterCalls(ctx context.Context, sample results.Sample) error {
	const requests, webhook = "apiserver_request_total", "arbiter.stencil.sh"
	metrics, err := l.Process(sandbox.APIServerName).Metrics(ctx)
	if err != nil {
		return err
	}
	// With a dry run, Stencil finds out whether the API server reaches it.
	probes := metrics.Sum(requests, "subresource", "binding", "dry_run", metav1.DryRunAll)
	bound := metrics.Sum(requests, "subresource", "binding", "code", "201")
	calls := metrics.Sum("apiserver_admission_webhook_admission_duration_seconds", "name", webhook)
	sample.Set(ArbiterCalls, max(0, calls-probes)/bound)
	sample.Set(FailedOpen, metrics.Sum("apiserver_admission_webhook_fail_open_count", "name", webhook))
	return nil
}

// Contest frees the slots of a full cluster one by one, while pods of both schedulers wait for them.
type Contest struct {
	Slots int
	// Backlog is how many pods each scheduler has waiting at all times.
	Backlog int
}

// SlotsPerNode is the size of a Contest's nodes.
const SlotsPerNode = 10

// Contender runs the contest with the arbiter, or with Stencil giving way instead.
func (c Contest) Contender(name string, arbiter bool) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		if err := errors.Join(l.AddNamespace(ctx, synthetic.Namespace, nil), c.fill(ctx, l)); err != nil {
			return nil, err
		}
		for range c.Backlog {
			if err := errors.Join(l.addContestant(ctx, v1.DefaultSchedulerName), l.addContestant(ctx, v1alpha1.DefaultSchedulerName)); err != nil {
				return nil, err
			}
		}
		if err := errors.Join(l.startBoth(ctx, arbiter), l.settle(ctx)); err != nil {
			return nil, err
		}
		sample, err := c.freeSlots(ctx, l)
		if err != nil {
			return nil, err
		}
		// The loser of the last slot may be rejected after the winner has started.
		if err := l.settle(ctx); err != nil {
			return nil, err
		}
		failed, err := l.Client.CoreV1().Pods(synthetic.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Failed"})
		if err != nil {
			return nil, err
		}
		sample.Set(Rejected, float64(len(failed.Items)))
		return sample, l.countArbiterCalls(ctx, sample)
	}, withAllControllers)
}

// withAllControllers is for nodes that come through the API server, and so begin with a taint.
func withAllControllers(opts *sandbox.Options) { opts.ControllerManagerArgs = nil }

func holder(slot int) string { return fmt.Sprint("holder-", slot) }

// fill makes the nodes, and a pod for each of their slots.
func (c Contest) fill(ctx context.Context, l *lab) error {
	var node *v1.Node
	for slot := range c.Slots {
		if slot%SlotsPerNode == 0 {
			node = fixture.Node(fmt.Sprint("node-", slot/SlotsPerNode), fixture.Has(v1.ResourceCPU, strconv.Itoa(min(SlotsPerNode, c.Slots-slot))))
			if err := l.AddNodes(ctx, []*v1.Node{node}); err != nil {
				return err
			}
		}
		pod := fixture.Pod(synthetic.Namespace, holder(slot), fixture.CPU("1"), fixture.On(node.Name))
		if _, err := l.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) addContestant(ctx context.Context, scheduler string) error {
	pod := fixture.Pod(synthetic.Namespace, "", fixture.CPU("1"))
	pod.GenerateName, pod.Spec.SchedulerName = "waits-", scheduler
	_, err := l.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (c Contest) freeSlots(ctx context.Context, l *lab) (results.Sample, error) {
	judged, err := l.watchPods(ctx, "status.phase!=Pending")
	if err != nil {
		return nil, err
	}
	defer judged.Stop()
	won := map[string]float64{}
	var refills []float64
	for slot := range c.Slots {
		began := time.Now()
		if err := l.Client.CoreV1().Pods(synthetic.Namespace).Delete(ctx, holder(slot), metav1.DeleteOptions{}); err != nil {
			return nil, err
		}
		winner, err := l.nextStart(ctx, judged)
		if err != nil {
			return nil, fmt.Errorf("with %d of %d slots taken: %w", slot, c.Slots, err)
		}
		refills = append(refills, milliseconds(time.Since(began)))
		won[winner.Spec.SchedulerName]++
	}
	sample := results.Sample{}
	sample.Set(StencilSlots, won[v1alpha1.DefaultSchedulerName])
	sample.Set(KubeSlots, won[v1.DefaultSchedulerName])
	sample.Set(RefillP50, results.Quantile(refills, 0.5))
	sample.Set(RefillMax, slices.Max(refills))
	return sample, nil
}

// nextStart returns the next pod that runs. It replaces that one in its backlog, and any that is rejected first.
func (l *lab) nextStart(ctx context.Context, judged watch.Interface) (*v1.Pod, error) {
	for event := range judged.ResultChan() {
		pod, ok := event.Object.(*v1.Pod)
		if !ok {
			return nil, fmt.Errorf("watching pods: %v", event.Object)
		}
		if event.Type != watch.Added {
			continue
		}
		if err := l.addContestant(ctx, pod.Spec.SchedulerName); err != nil || pod.Status.Phase == v1.PodRunning {
			return pod, err
		}
	}
	return nil, errors.New("the watch of the pods has ended")
}
