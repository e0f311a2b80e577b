package online

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Crowd starts a scheduler among running pods of the size that they have in production.
type Crowd struct {
	Spec synthetic.Spec
	// Pending is how many of the Spec's pods to place are there.
	Pending int
}

// Contender measures the scheduler's memory once it has placed them all.
func (c Crowd) Contender(name string, scheduler Scheduler) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		w := scheduler.generate(c.Spec)
		w.Pending = w.Pending[:c.Pending]
		if err := l.seedFurnished(ctx, w); err != nil {
			return nil, err
		}
		return scheduler.run(ctx, l, w, profiles, func(ctx context.Context, s *session) (results.Sample, error) {
			if err := s.await(ctx, 1+len(w.Pending), 0); err != nil {
				return nil, err
			}
			return s.sample()
		})
	}, func(opts *sandbox.Options) {
		opts.APIServerEnv = []string{"GOGC=30"} // It holds every pod whole, and has to leave room for kube-scheduler.
	})
}

// seedFurnished leaves the controllers and the kubelets stopped: each would hold all pods again.
func (l *lab) seedFurnished(ctx context.Context, w *synthetic.Workload) error {
	if err := l.AddNamespace(ctx, synthetic.Namespace, w.Namespace.Labels); err != nil {
		return err
	}
	l.stopControllers()
	l.Process(sandbox.KubeletsName).Kill()
	for batch := range slices.Chunk(objectsOf(w, synthetic.Probe()), opsPerTxn) {
		furnished := make([]runtime.Object, len(batch))
		for i, object := range batch {
			furnished[i] = object
			if pod, ok := object.(*v1.Pod); !ok || pod.OwnerReferences != nil { // The probe stays small.
				furnished[i] = synthetic.Furnished(object)
			}
		}
		if err := l.store.put(ctx, furnished); err != nil {
			return err
		}
	}
	return l.settle(ctx)
}

func objectsOf(w *synthetic.Workload, more ...*v1.Pod) []runtime.Object {
	objects := slices.Clone(w.Owners)
	for _, node := range w.Nodes {
		objects = append(objects, node)
	}
	for _, pod := range slices.Concat(w.Placed, w.Pending, more) {
		objects = append(objects, pod)
	}
	return objects
}
