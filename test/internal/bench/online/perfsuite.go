package online

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/kubescheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite/play"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// ServerCPU includes creating the pods, and so the cost of Stencil's policies.
var ServerCPU = results.Metric{Name: "server_cpu_milliseconds_per_pod", Label: "API server CPU a pod, ms"}

// upstreamPatience is what upstream gives one workload.
const upstreamPatience = 30 * time.Minute

// Upstream makes the contenders for a workload of scheduler_perf.
type Upstream struct {
	*perfsuite.Workload
	// placement is where Stencil last put the pods.
	placement map[cache.ObjectName]string
}

// Stencil has its policies route the pods, and the test case's profile.
func (u *Upstream) Stencil(name string) bench.Contender {
	return u.contender(name, true, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		config, err := yaml.Marshal(configv1alpha1.Configuration{
			TypeMeta: metav1.TypeMeta{APIVersion: configv1alpha1.APIVersion, Kind: configv1alpha1.Kind},
			// Workloads wait for these writes, and kube-scheduler's limit on its requests is lifted as far.
			Scheduler: configv1alpha1.Scheduler{Profile: u.Profile, StatusWritesPerSecond: new(int32(kubescheduler.RequestsPerSecond))},
		})
		if err != nil {
			return nil, err
		}
		s := &session{Scheduler: Scheduler{process: sandbox.StencilName}, lab: l}
		pprof, err := s.reserveProfiler(profiles)
		if err != nil {
			return nil, err
		}
		if _, err := l.StartStencil(ctx, sandbox.StencilOptions{Config: string(config), Args: []string{"--pprof-address=" + pprof}}); err != nil {
			return nil, err
		}
		sample, outcome, err := u.play(ctx, s, routed())
		u.placement = outcome.Nodes
		return sample, err
	})
}

// Kube is kube-scheduler with the test case's profile, on a cluster with nothing of Stencil.
func (u *Upstream) Kube(name string) bench.Contender {
	return u.contender(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		config := &configv1.KubeSchedulerConfiguration{}
		if u.Profile != nil {
			config.Profiles = append(config.Profiles, *u.Profile)
		}
		if _, err := l.StartKubeScheduler(ctx, sandbox.KubeSchedulerOptions{Config: config}); err != nil {
			return nil, err
		}
		s := &session{Scheduler: Scheduler{process: sandbox.KubeSchedulerName}, lab: l}
		sample, _, err := u.play(ctx, s, play.Options{SchedulerName: v1.DefaultSchedulerName})
		return sample, err
	})
}

// BindOnly binds each new pod to the node that Stencil gave it, for which it
// first runs Stencil if nothing has.
func (u *Upstream) BindOnly(name string) bench.Contender {
	replay := u.contender(name, true, u.replay)
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		if u.placement == nil {
			if _, err := u.Stencil(name).Run(ctx, ""); err != nil {
				return nil, fmt.Errorf("working out the bindings: %w", err)
			}
		}
		return replay.Run(ctx, profiles)
	}}
}

// Forget frees the placement.
func (u *Upstream) Forget() { u.placement = nil }

func (u *Upstream) replay(ctx context.Context, l *lab, _ bench.Profiles) (sample results.Sample, err error) {
	client, err := l.stencilClient(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.RemoveArbiter(ctx); err != nil {
		return nil, err
	}
	inFlight := semaphore.NewWeighted(int64(maxBindsInFlight()))
	group, ctx := errgroup.WithContext(ctx)
	opts := routed()
	opts.Bind = func(pod cache.ObjectName) {
		node, placed := u.placement[pod]
		if !placed {
			return
		}
		group.Go(func() error {
			if err := inFlight.Acquire(ctx, 1); err != nil {
				return err
			}
			defer inFlight.Release(1)
			err := postBinding(ctx, client, metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, node)
			if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
				return nil // The workload has deleted the pod.
			}
			return err
		})
	}
	group.Go(func() (err error) {
		sample, _, err = u.play(ctx, &session{lab: l}, opts)
		return err
	})
	err = group.Wait()
	return sample, err
}

func routed() play.Options {
	return play.Options{
		SchedulerName:   v1alpha1.DefaultSchedulerName,
		NamespaceLabels: map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled},
	}
}

// contender runs on a cluster like upstream's, which has no kubelets and few controllers.
func (u *Upstream) contender(name string, stencil bool, run labRun) bench.Contender {
	return inFreshLabFor(upstreamPatience, name, stencil, run, func(opts *sandbox.Options) {
		opts.SkipInstall, opts.SkipKubelets, opts.FeatureGates = !stencil, true, u.FeatureGates
		opts.ControllerManagerArgs = nil
		// The sandbox needs the last to tell that it is up.
		opts.Controllers = []string{"garbage-collector-controller", "namespace-controller", "resourceclaim-controller", "serviceaccount-controller"}
		// Without Priority a pod may state its own, with no PriorityClass.
		opts.APIServerArgs = []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority"}
		for _, version := range sets.List(u.APIVersions) {
			if strings.Contains(version, "/") {
				opts.APIServerArgs = append(opts.APIServerArgs, "--runtime-config="+version+"=true")
			}
		}
	})
}

func (u *Upstream) play(ctx context.Context, s *session, opts play.Options) (results.Sample, play.Outcome, error) {
	var before, after struct{ scheduler, server time.Duration }
	read := func() error {
		used, schedulerErr := s.usage()
		served, serverErr := cpuOf(s.lab.Process(sandbox.APIServerName).PID())
		before = after
		after.scheduler, after.server = used.cpu, served
		return errors.Join(schedulerErr, serverErr)
	}
	opts.Client, opts.Config, opts.Settle = s.lab.Client, s.lab.Config(), s.lab.settle
	opts.Begin = func(ctx context.Context) error {
		s.profiler.start(ctx)
		return read()
	}
	opts.End = func(ctx context.Context) error { return errors.Join(read(), s.profiler.finish(ctx)) }
	outcome, err := play.Run(ctx, u.Workload, opts)
	if err != nil {
		return nil, play.Outcome{}, err
	}
	if outcome.Bound == 0 {
		return nil, play.Outcome{}, errors.New("no pod was bound in the timed part")
	}

	pods := float64(outcome.Bound)
	sample := results.Sample{}
	sample.Set(Bound, pods)
	sample.Set(Rate, pods/outcome.Took.Seconds())
	sample.Set(ServerCPU, milliseconds(after.server-before.server)/pods)
	if s.process != "" {
		sample.Set(CPU, milliseconds(after.scheduler-before.scheduler)/pods)
	}
	if u.Evicts {
		sample.Set(Victims, float64(outcome.Evicted)/pods)
	}
	return sample, outcome, nil
}
