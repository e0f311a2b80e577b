// Package online measures schedulers and admission on a sandbox: a real API
// server, etcd and controllers, with simulated kubelets. It reads CPU time and
// memory from /proc, so it needs Linux.
package online

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const usualPatience = 10 * time.Minute

// lab is a sandbox with no scheduler yet.
type lab struct {
	*sandbox.Cluster
	store *store
	// patience bounds one run.
	patience time.Duration
}

func newLab(ctx context.Context, policies bool, options ...func(*sandbox.Options)) (*lab, error) {
	if _, err := usageOf(os.Getpid()); err != nil {
		return nil, fmt.Errorf("this scenario needs Linux's /proc: %w", err)
	}
	dir, err := os.MkdirTemp("", "stencil-bench-")
	if err != nil {
		return nil, err
	}
	opts := sandbox.Options{
		Dir: dir, Scheduler: sandbox.None, SkipPolicies: !policies,
		// With no heartbeats it has nothing to do but write an event for each node.
		ControllerManagerArgs: []string{"--controllers=-node-lifecycle-controller"},
	}
	for _, option := range options {
		option(&opts)
	}
	c, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	l := &lab{Cluster: c, patience: usualPatience}
	if l.store, err = openStore(c); err != nil {
		c.Stop()
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return l, nil
}

func (l *lab) close() {
	l.store.close()
	l.Stop()
	_ = os.RemoveAll(l.Dir) // It is a temporary directory, and the run's result stands.
}

// guard runs work until it ends, a process of the sandbox dies, or patience
// runs out.
func (l *lab) guard(ctx context.Context, work func(context.Context) (results.Sample, error)) (results.Sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		select {
		case err := <-l.Crashed():
			fail(err)
		case <-time.After(l.patience):
			fail(fmt.Errorf("the run did not end within %s", l.patience))
		case <-ctx.Done():
		}
	}()
	sample, err := work(ctx)
	if cause := context.Cause(ctx); err != nil && !errors.Is(err, cause) {
		err = errors.Join(cause, err)
	}
	return sample, err
}

// inFreshLab makes a contender that gets a new sandbox for each run, so that no
// run inherits another's heap, history or backlog of controller work.
func inFreshLab(name string, policies bool, run labRun, options ...func(*sandbox.Options)) bench.Contender {
	return inFreshLabFor(usualPatience, name, policies, run, options...)
}

type labRun func(context.Context, *lab, bench.Profiles) (results.Sample, error)

func inFreshLabFor(patience time.Duration, name string, policies bool, run labRun, options ...func(*sandbox.Options)) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		l, err := newLab(ctx, policies, options...)
		if err != nil {
			return nil, err
		}
		defer l.close()
		l.patience = patience
		return l.guard(ctx, func(ctx context.Context) (results.Sample, error) { return run(ctx, l, profiles) })
	}}
}

// stopControllers keeps the controllers from acting on a half-made change.
func (l *lab) stopControllers() {
	l.Process(sandbox.ControllerManagerName).Kill()
}

// startControllers returns once they have caught up and gone idle.
func (l *lab) startControllers(ctx context.Context) error {
	if err := l.Process(sandbox.ControllerManagerName).Start(ctx); err != nil {
		return err
	}
	// A ReplicaSet gets its status only after the controller has listed all pods.
	template, api := synthetic.Template("sentinel"), l.Client.AppsV1().ReplicaSets(metav1.NamespaceDefault)
	sentinel, err := api.Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "sentinel-"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	err = until(ctx, func(ctx context.Context) (bool, error) {
		seen, err := api.Get(ctx, sentinel.Name, metav1.GetOptions{})
		return err == nil && seen.Status.ObservedGeneration > 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the controllers: %w", err)
	}
	return l.settle(ctx)
}

// settle waits until the sandbox's processes together have all but stopped
// using the CPU.
func (l *lab) settle(ctx context.Context) error {
	const interval, idle = 400 * time.Millisecond, 40 * time.Millisecond
	var before time.Duration
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) {
		var now time.Duration
		for _, process := range l.Processes() {
			if !process.Running() {
				continue
			}
			used, err := cpuOf(process.PID())
			if err != nil {
				return false, err
			}
			now += used
		}
		quiet := now-before <= idle
		before = now
		return quiet, nil
	})
}

func until(ctx context.Context, condition wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, condition)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
