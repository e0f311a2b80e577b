package live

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
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
	"github.com/stencil-scheduler/stencil/test/internal/cluster"
)

// The figures of an admission run.
var (
	AdmissionCPU    = report.Metric{Name: "cpu_milliseconds_per_pod", Label: "API server and webhook CPU a pod, ms"}
	WebhookCPU      = report.Metric{Name: "webhook_cpu_milliseconds_per_pod", Label: "Of that in the webhook, ms"}
	Creations       = report.Metric{Name: "creations_per_second", Label: "Pods created a second"}
	ServerAllocated = report.Metric{Name: "allocated_kilobytes_per_pod", Label: "kB allocated a pod in the API server"}
)

const (
	// Clients is the number of requests that the load client has in flight.
	Clients = 32

	unlabelledNamespace = "outside"
)

// Admission measures what creating pods costs. Its runs share one sandbox, which
// has no scheduler: the differences sought are a few percent, less than those
// between two API servers.
type Admission struct {
	// Pods is how many a run creates.
	Pods int
	// ByDeployment has the real controllers create them, not a load client.
	ByDeployment bool

	lab        *lab
	trivial    *trivialWebhook
	webhookURL string
	installed  Mechanism
}

// Setup starts the sandbox and both webhooks.
func (a *Admission) Setup(ctx context.Context) (teardown func(), err error) {
	if a.lab, err = newLab(ctx, false); err != nil {
		return nil, err
	}
	if a.trivial, err = startTrivialWebhook(ctx); err != nil {
		a.lab.close()
		return nil, err
	}
	teardown = func() {
		a.trivial.stop()
		a.lab.close()
	}
	if err := a.prepare(ctx); err != nil {
		teardown()
		return nil, err
	}
	return teardown, nil
}

func (a *Admission) prepare(ctx context.Context) error {
	address, err := a.lab.ReserveAddress()
	if err != nil {
		return err
	}
	a.webhookURL = "https://" + address.String()
	if _, err := a.lab.StartStencil(ctx, cluster.StencilOptions{Args: []string{"--components=webhook"}}); err != nil {
		return err
	}
	err = errors.Join(
		a.lab.AddNamespace(ctx, workload.Namespace, enabledNamespaces.MatchLabels),
		a.lab.AddNamespace(ctx, unlabelledNamespace, nil),
	)
	if err != nil {
		return err
	}
	a.lab.stopControllers()
	// The first pods grow the API server's heap and caches, which would be charged
	// to whichever contender came first.
	return a.createByClient(ctx, unlabelledNamespace, NoAdmission)
}

// Contender creates pods in a labelled namespace, under the mechanism.
func (a *Admission) Contender(name string, mechanism Mechanism) bench.Contender {
	return a.contender(name, mechanism, workload.Namespace)
}

// Outside creates pods in a namespace that the mechanism leaves alone.
func (a *Admission) Outside(name string, mechanism Mechanism) bench.Contender {
	return a.contender(name, mechanism, unlabelledNamespace)
}

func (a *Admission) contender(name string, mechanism Mechanism, namespace string) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (report.Sample, error) {
		return a.lab.guard(ctx, func(ctx context.Context) (report.Sample, error) {
			if err := a.reset(ctx, mechanism); err != nil {
				return nil, err
			}
			if !a.ByDeployment {
				return a.measure(ctx, profiles, func() error { return a.createByClient(ctx, namespace, mechanism) })
			}
			sample, err := a.measure(ctx, profiles, func() error { return a.createByDeployment(ctx, namespace) })
			if err != nil {
				return nil, err
			}
			return sample, a.verifyAll(ctx, namespace, mechanism)
		})
	}}
}

// reset removes what the last run made and installs the mechanism.
func (a *Admission) reset(ctx context.Context, mechanism Mechanism) error {
	a.lab.stopControllers()
	for _, namespace := range []string{workload.Namespace, unlabelledNamespace} {
		if err := a.lab.store.clear(ctx, namespace, "deployments", "replicasets", "pods"); err != nil {
			return err
		}
	}
	if err := a.install(ctx, mechanism); err != nil {
		return err
	}
	if a.ByDeployment {
		return a.lab.startControllers(ctx)
	}
	return a.lab.settle(ctx)
}

// cost is what has been spent on admission so far.
type cost struct {
	server, webhook time.Duration
}

func (a *Admission) cost() (cost, error) {
	server, err := usageOf(a.lab.Process(cluster.APIServerName).PID())
	if err != nil {
		return cost{}, err
	}
	var webhook usage
	switch a.installed {
	case TrivialWebhook:
		webhook, err = usageOf(a.trivial.child.Process.Pid)
	case StencilWebhook:
		webhook, err = usageOf(a.lab.Process(cluster.StencilName).PID())
	default:
	}
	return cost{server.cpu, webhook.cpu}, err
}

func (a *Admission) allocated(ctx context.Context) (float64, error) {
	metrics, err := a.lab.Process(cluster.APIServerName).Metrics(ctx)
	return metrics.Sum("go_memstats_alloc_bytes_total"), err
}

// measure times create, and keeps its own scrapes out of the time.
func (a *Admission) measure(ctx context.Context, profiles bench.Profiles, create func() error) (report.Sample, error) {
	server, err := a.lab.serverProfiler(profiles)
	if err != nil {
		return nil, err
	}
	before, err := a.allocated(ctx)
	if err != nil {
		return nil, err
	}
	server.start(ctx)
	sample, err := a.timed(create)
	if err != nil {
		return nil, err
	}
	after, err := a.allocated(ctx)
	sample.Set(ServerAllocated, (after-before)/1e3/float64(a.Pods))
	return sample, errors.Join(err, server.finish(ctx))
}

func (a *Admission) timed(create func() error) (report.Sample, error) {
	before, err := a.cost()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := create(); err != nil {
		return nil, err
	}
	took := time.Since(began)
	after, err := a.cost()

	pods, sample := float64(a.Pods), report.Sample{}
	sample.Set(Creations, pods/took.Seconds())
	sample.Set(AdmissionCPU, milliseconds(after.server-before.server+after.webhook-before.webhook)/pods)
	if after.webhook > 0 {
		sample.Set(WebhookCPU, milliseconds(after.webhook-before.webhook)/pods)
	}
	return sample, err
}

// ownedPod is a pod as a ReplicaSet's controller submits it.
func ownedPod() *v1.Pod {
	template := workload.Template("web")
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName = "web-5d8f7c9b64-"
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f7c9b64"
	owner := &metav1.ObjectMeta{Name: "web-5d8f7c9b64", UID: "00000000-0000-4000-8000-000000000001"}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	return pod
}

func (a *Admission) createByClient(ctx context.Context, namespace string, mechanism Mechanism) error {
	creates, ctx := errgroup.WithContext(ctx)
	creates.SetLimit(Clients)
	for range a.Pods {
		creates.Go(func() error {
			pod, err := a.lab.Client.CoreV1().Pods(namespace).Create(ctx, ownedPod(), metav1.CreateOptions{})
			if err != nil {
				return err
			}
			return mechanism.verify(pod)
		})
	}
	return creates.Wait()
}

func (a *Admission) createByDeployment(ctx context.Context, namespace string) error {
	const name = "web"
	if err := a.lab.deploy(ctx, namespace, name, workload.Template(name), int32(a.Pods)); err != nil {
		return err
	}
	return until(ctx, func(ctx context.Context) (bool, error) {
		deployment, err := a.lab.Client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
		return err == nil && int(deployment.Status.Replicas) >= a.Pods, err
	})
}

func (a *Admission) verifyAll(ctx context.Context, namespace string, mechanism Mechanism) error {
	pods, err := a.lab.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(pods.Items) != a.Pods {
		return fmt.Errorf("there are %d pods instead of %d", len(pods.Items), a.Pods)
	}
	for i := range pods.Items {
		if err := mechanism.verify(&pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
