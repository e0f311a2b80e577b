package online

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	// tenant is the namespace of the costly pods.
	tenant = "tenant"
	// Each node has that many devices of scarceDriver, and a waiting pod wants one more.
	scarceDriver, scarceDevices = "scarce.example.com", 8
)

// Costly has ordinary pods arrive at an even pace, beside another namespace's pods that are costly to judge.
type Costly struct {
	// Spec is the nodes and the ordinary pods.
	Spec      synthetic.Spec
	PerSecond int
	// Waiting is the number of pods that wait for devices, and EndsPerSecond of unrelated pods that end.
	Waiting, EndsPerSecond int
	// HardNodes is the number of nodes on which one pod's claim takes seconds to search.
	HardNodes int
	// Constraints is the number of spread constraints of one pod.
	Constraints int
}

// Contender gives the work to a scheduler.
func (c Costly) Contender(name string, scheduler Scheduler) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, profiles bench.Profiles) (results.Sample, error) {
		w := scheduler.generate(c.Spec)
		api, err := client.New(l.Config(), client.Options{Log: klog.FromContext(ctx)})
		if err != nil {
			return nil, err
		}
		if err := l.AddNamespace(ctx, tenant, nil); err != nil {
			return nil, err
		}
		if err := l.seed(ctx, w, w.Owners, []*v1.Pod{synthetic.Probe()}); err != nil {
			return nil, err
		}
		if err := createAll(ctx, api, c.standing(w.Nodes)...); err != nil {
			return nil, err
		}
		return scheduler.run(ctx, l, w, profiles, func(ctx context.Context, s *session) (results.Sample, error) {
			return c.measure(ctx, s, api, w)
		})
	})
}

// standing returns the devices, the claims and the pods that wait from the start.
func (c Costly) standing(nodes []*v1.Node) []client.Object {
	objects := []client.Object{
		fixture.DeviceClass("scarce", scarceDriver), fixture.DeviceClass("switched", fixture.DeviceDriver), fixture.HardClaim(tenant, "hard", "switched"),
	}
	for i, node := range nodes {
		slice := fixture.Devices(node.Name, scarceDevices)
		slice.Name, slice.Spec.Driver = node.Name+"-scarce", scarceDriver
		objects = append(objects, slice)
		if i < c.HardNodes {
			objects = append(objects, fixture.SwitchedDevices(node.Name))
		}
	}
	for i := range c.Waiting {
		name := fmt.Sprint("train-", i)
		objects = append(objects, fixture.DeviceClaim(tenant, name, "scarce", scarceDevices+1), fixture.Pod(tenant, name, fixture.CPU("1"), fixture.Uses(name)))
	}
	return objects
}

func (c Costly) measure(ctx context.Context, s *session, api client.Client, w *synthetic.Workload) (results.Sample, error) {
	if err := until(ctx, func(ctx context.Context) (bool, error) { return allWait(ctx, api) }); err != nil {
		return nil, fmt.Errorf("waiting until the pods that lack devices are told so: %w", err)
	}
	churnCtx, stop := context.WithCancel(ctx)
	defer stop()
	var churn errgroup.Group
	sample, err := s.arrivals(ctx, len(w.Pending), func() error {
		churn.Go(func() error { return c.endPods(churnCtx, api, w.Nodes) })
		if err := createAll(ctx, api, fixture.Pod(tenant, "hard", fixture.Uses("hard")), fixture.Pod(tenant, "spread", fixture.SpreadsOver(c.Constraints))); err != nil {
			return err
		}
		return s.lab.trickle(ctx, w.Pending, c.PerSecond)
	})
	stop()
	if err := cmp.Or(err, churn.Wait()); err != nil {
		return nil, err
	}
	_, err = s.lab.check(ctx, w, false)
	return sample, err
}

func allWait(ctx context.Context, api client.Client) (bool, error) {
	var pods v1.PodList
	err := api.List(ctx, &pods, client.InNamespace(tenant))
	return !slices.ContainsFunc(pods.Items, func(pod v1.Pod) bool { return !sandbox.Waiting(&pod) }), err
}

// endPods puts a pod on each node in turn and deletes it, until ctx ends.
func (c Costly) endPods(ctx context.Context, api client.Client, nodes []*v1.Node) (err error) {
	for i := 0; err == nil; i++ {
		pod := fixture.Pod(tenant, fmt.Sprint("short-", i), fixture.CPU("1"), fixture.On(nodes[i%len(nodes)].Name))
		err = cmp.Or(api.Create(ctx, pod), sleep(ctx, time.Second/time.Duration(c.EndsPerSecond)), api.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // That is how it is stopped.
	}
	return err
}

func createAll(ctx context.Context, api client.Client, objects ...client.Object) error {
	for _, obj := range objects {
		if err := api.Create(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}
