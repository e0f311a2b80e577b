package offline

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// Stencil places the whole workload through a Simulation. The first warmUp
// pods of each template, which build its ranking, are timed apart.
func Stencil(name string, spec synthetic.Spec, warmUp int) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		w := synthetic.Generate(spec)
		run := &simulated{work: w, outcome: newOutcome(w)}
		return run.measure(ctx, min(warmUp*w.Spec.Templates, len(w.Pending)/2), profiles)
	}}
}

func newOutcome(w *synthetic.Workload) synthetic.Outcome {
	return synthetic.Outcome{
		Nodes: make(map[string]string, len(w.Pending)), Annotations: map[string]map[string]string{}, Evicted: map[string]bool{}, Refused: map[string]bool{},
	}
}

type simulated struct {
	*scheduler.Simulation
	work    *synthetic.Workload
	outcome synthetic.Outcome
	// clock, if set, replaces the scheduler's real one.
	clock clock.PassiveClock
	// loaded, if set, runs before timing starts.
	loaded func() error

	churn           bool
	placed, reused  int
	lastExplanation string
}

func (s *simulated) measure(ctx context.Context, warmUp int, profiles bench.Profiles) (results.Sample, error) {
	m := measurement{empty: memory()}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	first, err := s.place(s.work.Pending[:warmUp])
	if err != nil {
		return nil, err
	}

	s.placed, s.reused, s.churn = 0, 0, s.work.Spec.Churn
	m.from = memory()
	var took time.Duration
	err = profiles.Record(func() (err error) {
		took, err = s.place(s.work.Pending[warmUp:])
		return err
	})
	if err != nil {
		return nil, err
	}
	m.end = memory()
	goruntime.KeepAlive(s.Simulation)
	if err := s.work.Check(s.outcome); err != nil {
		return nil, fmt.Errorf("%w (the last pod to wait: %q)", err, s.lastExplanation)
	}

	m.perPod, m.placed, m.evicted = took/time.Duration(s.placed), s.placed, len(s.outcome.Evicted)
	m.reusedPercent = 100 * float64(s.reused) / float64(s.placed)
	sample := m.sample()
	if warmUp > 0 {
		sample.Set(WarmUp, first.Seconds()*1e3)
	}
	return sample, nil
}

// load brings the simulation to where timing starts.
func (s *simulated) load(ctx context.Context) (err error) {
	w := s.work
	s.Simulation, err = scheduler.NewSimulation(ctx, scheduler.SimulationOptions{
		Name: synthetic.SchedulerName, Config: configv1alpha1.Scheduler{TopologyLevels: w.Spec.Levels()}, Clock: s.clock, Seed: 1,
	})
	if err != nil {
		return err
	}
	err = errors.Join(s.Apply(w.Namespace), apply(s, w.Nodes), apply(s, w.Owners), apply(s, w.Others), apply(s, w.Groups), apply(s, w.Placed))
	if err != nil {
		return err
	}
	_, err = s.place(slices.Concat(w.Waiting, []*v1.Pod{synthetic.Probe()}))
	if err == nil && s.loaded != nil {
		return s.loaded()
	}
	return err
}

func apply[T runtime.Object](s *simulated, objects []T) error {
	for _, object := range objects {
		if err := s.Apply(object); err != nil {
			return err
		}
	}
	return nil
}

// place hands over the pods and takes decisions until there are no more.
func (s *simulated) place(pods []*v1.Pod) (time.Duration, error) {
	began := time.Now()
	if err := apply(s, pods); err != nil {
		return 0, err
	}
	for decision, ok := s.Next(); ok; decision, ok = s.Next() {
		if err := s.carryOut(decision); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

// carryOut tells the simulation what an API server would.
func (s *simulated) carryOut(decision scheduler.Decision) error {
	for _, victim := range decision.Victims {
		s.outcome.Evicted[victim.Name] = true
		if err := s.Delete(victim); err != nil {
			return err
		}
	}
	if decision.Node == "" {
		if s.lastExplanation = decision.Message; s.work.AllWait() {
			s.outcome.Refused[decision.Pod.Name] = true
			s.placed++
		}
		return nil
	}

	s.outcome.Nodes[decision.Pod.Name] = decision.Node
	s.placed++
	if decision.Path == "reuse" {
		s.reused++
	}
	bound := synthetic.Bound(decision.Pod, decision.Node)
	bound.Annotations = decision.Annotations
	if _, hasCards := decision.Annotations[hami.AllocatedAnnotation]; hasCards {
		s.outcome.Annotations[bound.Name] = decision.Annotations
	}
	if err := s.Apply(bound); err != nil || !s.churn || s.placed%PodsPerNodeChange != 0 {
		return err
	}
	change := s.work.NodeChange(s.placed/PodsPerNodeChange - 1)
	if change.Type == watch.Deleted {
		return s.Delete(change.Node)
	}
	return s.Apply(change.Node)
}

// profiled takes a CPU profile of the work and a heap profile after it.
