package online

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of an admission run.
var (
	AdmissionCPU    = results.Metric{Name: "cpu_milliseconds_per_pod", Label: "API server and webhook CPU a pod, ms"}
	WebhookCPU      = results.Metric{Name: "webhook_cpu_milliseconds_per_pod", Label: "Of that in the webhook, ms"}
	Creations       = results.Metric{Name: "creations_per_second", Label: "Pods created a second"}
	ServerAllocated = results.Metric{Name: "allocated_kilobytes_per_pod", Label: "kB allocated a pod in the API server"}
)

// Clients is the number of requests that the load client has in flight.
const Clients = 32

// Load has a client create pods in short runs. Each contender keeps a sandbox of
// its own from run to run, so that those compared are a moment apart: the
// differences sought are smaller than a machine's drift over a minute.
type Load struct {
	// Pods is how many a run creates.
	Pods int

	open []*admitter
}

// Close stops the contenders' sandboxes.
func (l *Load) Close() {
	for _, a := range l.open {
		a.close()
	}
}

// Contender creates pods under the given admission.
func (l *Load) Contender(name string, admission Admission) bench.Contender {
	var a *admitter
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (_ results.Sample, err error) {
		first := a == nil
		if first {
			if a, err = newAdmitter(ctx, admission); err != nil {
				return nil, err
			}
			l.open = append(l.open, a)
		}
		return a.guard(ctx, func(ctx context.Context) (results.Sample, error) {
			if first {
				return l.firstRun(ctx, a, profiles)
			}
			return a.measure(ctx, l.Pods, profiles, a.createByClient)
		})
	}}
}

// firstRun warms the API server up before it measures. It also counts what a pod
// allocates, which hardly varies, and which takes scrapes that would disturb a run.
func (l *Load) firstRun(ctx context.Context, a *admitter, profiles bench.Profiles) (results.Sample, error) {
	a.stopControllers()
	warmUp := 4 * l.Pods
	var allocated [2]float64
	for i := range allocated {
		if err := a.createByClient(ctx, warmUp); err != nil {
			return nil, err
		}
		metrics, err := a.Process(sandbox.APIServerName).Metrics(ctx)
		if err != nil {
			return nil, err
		}
		allocated[i] = metrics.Sum("go_memstats_alloc_bytes_total")
	}
	sample, err := a.measure(ctx, l.Pods, profiles, a.createByClient)
	if err == nil {
		sample.Set(ServerAllocated, (allocated[1]-allocated[0])/1e3/float64(warmUp))
	}
	return sample, err
}

// Replicas has the controllers of a fresh sandbox create a Deployment's pods.
func Replicas(name string, admission Admission, pods int) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		a, err := newAdmitter(ctx, admission)
		if err != nil {
			return nil, err
		}
		defer a.close()
		return a.guard(ctx, func(ctx context.Context) (results.Sample, error) {
			if err := a.settle(ctx); err != nil {
				return nil, err
			}
			sample, err := a.measure(ctx, pods, profiles, a.createByDeployment)
			if err != nil {
				return nil, err
			}
			return sample, a.verifyAll(ctx, pods)
		})
	}}
}

func (a *admitter) measure(ctx context.Context, pods int, profiles bench.Profiles, create func(context.Context, int) error) (results.Sample, error) {
	profiler, err := a.serverProfiler(profiles)
	if err != nil {
		return nil, err
	}
	serverBefore, webhookBefore, err := a.cpu()
	if err != nil {
		return nil, err
	}
	profiler.start(ctx)
	began := time.Now()
	if err := create(ctx, pods); err != nil {
		return nil, err
	}
	took := time.Since(began)
	server, webhook, err := a.cpu()

	sample := results.Sample{}
	sample.Set(Creations, float64(pods)/took.Seconds())
	sample.Set(AdmissionCPU, milliseconds(server-serverBefore+webhook-webhookBefore)/float64(pods))
	if a.webhookPID != 0 {
		sample.Set(WebhookCPU, milliseconds(webhook-webhookBefore)/float64(pods))
	}
	return sample, errors.Join(err, profiler.finish(ctx))
}

func (a *admitter) cpu() (server, webhook time.Duration, err error) {
	server, err = cpuOf(a.Process(sandbox.APIServerName).PID())
	if err == nil && a.webhookPID != 0 {
		webhook, err = cpuOf(a.webhookPID)
	}
	return server, webhook, err
}

// ownedPod is a pod as a ReplicaSet's controller submits it.
func ownedPod() *v1.Pod {
	template := synthetic.Template("web")
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName = "web-5d8f7c9b64-"
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f7c9b64"
	owner := &metav1.ObjectMeta{Name: "web-5d8f7c9b64", UID: "00000000-0000-4000-8000-000000000001"}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	return pod
}

func (a *admitter) createByClient(ctx context.Context, pods int) error {
	creates, ctx := errgroup.WithContext(ctx)
	creates.SetLimit(Clients)
	for range pods {
		creates.Go(func() error {
			pod, err := a.Client.CoreV1().Pods(synthetic.Namespace).Create(ctx, ownedPod(), metav1.CreateOptions{})
			if err != nil {
				return err
			}
			return a.verify(pod)
		})
	}
	return creates.Wait()
}

func (a *admitter) createByDeployment(ctx context.Context, pods int) error {
	const name = "web"
	if err := a.deploy(ctx, name, synthetic.Template(name), int32(pods)); err != nil {
		return err
	}
	return until(ctx, func(ctx context.Context) (bool, error) {
		deployment, err := a.Client.AppsV1().Deployments(synthetic.Namespace).Get(ctx, name, metav1.GetOptions{})
		return err == nil && int(deployment.Status.Replicas) >= pods, err
	})
}

func (a *admitter) verifyAll(ctx context.Context, want int) error {
	pods, err := a.Client.CoreV1().Pods(synthetic.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(pods.Items) != want {
		return fmt.Errorf("there are %d pods instead of %d", len(pods.Items), want)
	}
	for i := range pods.Items {
		if err := a.verify(&pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
