package online

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// Trickle has a client create the pods at an even pace while the scheduler runs.
// The controllers stay stopped, since they would create the pods themselves.
func Trickle(name string, scheduler Scheduler, spec synthetic.Spec, perSecond int) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		w := scheduler.generate(spec)
		if err := l.seed(ctx, w, w.Owners, []*v1.Pod{synthetic.Probe()}); err != nil {
			return nil, err
		}
		return scheduler.run(ctx, l, w, profiles, func(ctx context.Context, s *session) (results.Sample, error) {
			sample, err := s.arrivals(ctx, len(w.Pending), func() error { return l.trickle(ctx, w.Pending, perSecond) })
			if err != nil {
				return nil, err
			}
			_, err = l.check(ctx, w, false)
			return sample, err
		})
	})
}

func (l *lab) trickle(ctx context.Context, pods []*v1.Pod, perSecond int) error {
	creates, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i, pod := range pods {
		if sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/time.Duration(perSecond)))) != nil {
			break
		}
		creates.Go(func() error {
			_, err := l.Client.CoreV1().Pods(pod.Namespace).Create(ctx, unsaved(pod), metav1.CreateOptions{})
			return err
		})
	}
	return creates.Wait()
}

// Rollout creates real Deployments while Stencil runs. The controllers create the
// pods as fast as they can, and the policies route and stamp them.
func Rollout(name string, spec synthetic.Spec) bench.Contender {
	return inFreshLab(name, true, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		w := synthetic.Generate(spec)
		if err := l.seed(ctx, w, nil, []*v1.Pod{synthetic.Probe()}); err != nil {
			return nil, err
		}
		if err := l.startControllers(ctx); err != nil {
			return nil, err
		}
		return Stencil().run(ctx, l, w, profiles, func(ctx context.Context, s *session) (results.Sample, error) {
			sample, err := s.arrivals(ctx, len(w.Pending), func() error { return l.deployAll(ctx, w) })
			if err != nil {
				return nil, err
			}
			// The controllers have named the pods, so check those that they made.
			pods, err := l.Client.CoreV1().Pods(synthetic.Namespace).List(ctx, metav1.ListOptions{LabelSelector: appsv1.DefaultDeploymentUniqueLabelKey})
			if err != nil {
				return nil, err
			}
			for i := range min(len(pods.Items), len(w.Pending)) {
				w.Pending[i] = &pods.Items[i]
			}
			_, err = l.check(ctx, w, false)
			return sample, err
		})
	})
}

func (l *lab) deployAll(ctx context.Context, w *synthetic.Workload) error {
	for _, owner := range w.Owners {
		set, ok := owner.(*appsv1.ReplicaSet)
		if !ok {
			return fmt.Errorf("cannot make a Deployment of a %T", owner)
		}
		delete(set.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if err := l.deploy(ctx, set.Name, set.Spec.Template, *set.Spec.Replicas); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) deploy(ctx context.Context, name string, template v1.PodTemplateSpec, replicas int32) error {
	_, err := l.Client.AppsV1().Deployments(synthetic.Namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, metav1.CreateOptions{})
	return err
}

// arrivals lets the scheduler go idle, has pods submitted, and measures their way
// to a node.
func (s *session) arrivals(ctx context.Context, pods int, submit func() error) (_ results.Sample, err error) {
	if err := s.lab.settle(ctx); err != nil {
		return nil, err
	}
	if s.atStart, err = s.usage(); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := submit(); err != nil {
		return nil, err
	}
	if err := s.await(ctx, 1+pods, 0); err != nil {
		return nil, err
	}
	sample, err := s.sample()
	if err != nil {
		return nil, err
	}
	sample.Set(Rate, float64(pods)/time.Since(began).Seconds())
	sample.Set(LatencyP50, results.Quantile(s.waits(), 0.5))
	sample.Set(LatencyP99, results.Quantile(s.waits(), 0.99))
	sample.Set(LatencyMax, results.Quantile(s.waits(), 1))
	return sample, s.scrape(ctx, sample)
}
