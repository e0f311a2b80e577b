package online

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// NodeChangesPerSecond is the pace of churn.
const NodeChangesPerSecond = 10

// Backlog starts a scheduler on a cluster whose pods all wait for it. The clock
// runs from the bind of a probe pod, which goes first by its priority, to the
// last bind.
type Backlog struct {
	Spec synthetic.Spec
	// Rest, if set, keeps Stencil running afterwards: for that long, for its late
	// events, and as long again to count the writes at rest.
	Rest time.Duration
}

// Contender has the scheduler drain the backlog.
func (b Backlog) Contender(name string, scheduler Scheduler) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		w := scheduler.generate(b.Spec)
		pods := slices.Concat(w.Placed, w.Waiting, w.Pending, []*v1.Pod{synthetic.Probe()})
		for _, pod := range pods {
			pod.Spec.SchedulerName = cmp.Or(scheduler.name, pod.Spec.SchedulerName)
		}
		if err := l.seed(ctx, w, w.Owners, pods); err != nil {
			return nil, err
		}
		if err := l.createGroups(ctx, w); err != nil {
			return nil, err
		}
		if err := l.startControllers(ctx); err != nil {
			return nil, err
		}
		return scheduler.run(ctx, l, w, profiles, func(ctx context.Context, s *session) (results.Sample, error) {
			sample, err := drain(ctx, s, w)
			if err != nil {
				return nil, err
			}
			return sample, b.review(ctx, s, w, sample)
		})
	}, serving(b.Spec))
}

func drain(ctx context.Context, s *session, w *synthetic.Workload) (sample results.Sample, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var peak int
	group.Go(func() (err error) {
		peak, err = s.lab.peakInFlight(ctx)
		return err
	})
	if w.Spec.Churn {
		group.Go(func() error { return s.lab.churn(ctx, w) })
	}
	group.Go(func() (err error) {
		defer stop()
		if err = s.await(ctx, 1+len(w.Pending), s.window); err == nil {
			sample, err = s.sample()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if peak > 0 {
		sample.Set(InFlight, float64(peak))
	}
	return sample, nil
}

// review adds the figures that are read after the last bind, and checks the work.
func (b Backlog) review(ctx context.Context, s *session, w *synthetic.Workload, sample results.Sample) error {
	if b.Rest > 0 && s.process == sandbox.StencilName {
		writes, err := s.lab.writesAtRest(ctx, b.Rest)
		if err != nil {
			return err
		}
		sample.Set(RestWrites, writes)
	}
	if err := cmp.Or(s.scrape(ctx, sample), s.lab.countArbiterCalls(ctx, sample)); err != nil {
		return err
	}
	evicted, err := s.lab.check(ctx, w, s.window > 0)
	if evicted > 0 {
		sample.Set(Victims, float64(evicted)/sample[Bound.Name])
	}
	if err != nil || w.Spec.Gangs == synthetic.NoGangs || s.process != sandbox.StencilName {
		return err
	}
	writes, err := s.lab.groupWrites(ctx, w)
	sample.Set(GroupWrites, writes)
	return err
}

func (l *lab) writesAtRest(ctx context.Context, rest time.Duration) (float64, error) {
	if err := sleep(ctx, rest); err != nil {
		return 0, err
	}
	if err := l.settle(ctx); err != nil {
		return 0, err
	}
	before, err := l.writesServed(ctx)
	if err != nil {
		return 0, err
	}
	if err := sleep(ctx, rest); err != nil {
		return 0, err
	}
	after, err := l.writesServed(ctx)
	return after - before, err
}

// churn changes nodes until ctx ends.
func (l *lab) churn(ctx context.Context, w *synthetic.Workload) error {
	api := l.Client.CoreV1().Nodes()
	pace := time.NewTicker(time.Second / NodeChangesPerSecond)
	defer pace.Stop()
	for step := 0; ctx.Err() == nil; step++ {
		var err error
		switch change := w.NodeChange(step); change.Type {
		case watch.Added:
			_, err = api.Create(ctx, unsaved(change.Node), metav1.CreateOptions{})
		case watch.Deleted:
			err = api.Delete(ctx, change.Node.Name, metav1.DeleteOptions{})
		default:
			_, err = api.Update(ctx, unsaved(change.Node), metav1.UpdateOptions{})
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("changing a node: %w", err)
		}
		<-pace.C
	}
	return nil
}
