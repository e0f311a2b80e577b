// Package model puts a cluster's objects into the scheduler's own core, for the
// commands that ask what it would do.
package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// Scheduler is one Stencil instance.
type Scheduler struct {
	Name   string
	Config configv1alpha1.Configuration
	// AllNodes has it heed no shard, for a view of the whole cluster.
	AllNodes bool
	// Now is when the objects were read. Default: when the last of their pods started.
	Now time.Time
}

// Answers reports whether the pod names this scheduler.
func (s Scheduler) Answers(pod *v1.Pod) bool {
	return pod.Spec.SchedulerName == s.Name || slices.Contains(s.Config.Scheduler.Aliases, pod.Spec.SchedulerName)
}

// Reads reports whether the scheduler's config has it read objects of this one's API.
func (s Scheduler) Reads(obj client.Object) bool {
	kind, apis := obj.GetObjectKind().GroupVersionKind(), s.Config.Gangs
	switch gang.API(kind.Group) {
	case gang.Volcano, gang.API(gang.HyperNodeKind.Group):
		return *apis.Volcano
	case gang.Coscheduling:
		return *apis.Coscheduling
	case gang.Native:
		return *apis.Native || kind.Kind != "PodGroup"
	default:
		return true
	}
}

// Load returns a simulation of the objects, which is freed when ctx ends. Time
// stands still in it, so the same objects give the same decisions.
func (s Scheduler) Load(ctx context.Context, objects []client.Object) (*scheduler.Simulation, error) {
	sim, err := scheduler.NewSimulation(ctx, s.options(objects))
	if err != nil {
		return nil, err
	}
	return sim, cmp.Or(s.fill(sim, objects), ctx.Err())
}

func (s Scheduler) options(objects []client.Object) scheduler.SimulationOptions {
	return scheduler.SimulationOptions{
		Name: s.Name, Config: s.Config.Scheduler, Clock: stopped{s.now(objects)}, ProvisionClaims: true,
		Usable: s.usable(snapshot.All[*v1alpha1.NodeShard](objects)),
	}
}

func (s Scheduler) now(objects []client.Object) time.Time {
	if !s.Now.IsZero() {
		return s.Now
	}
	now := time.Unix(1, 0)
	for _, obj := range objects {
		if pod, ok := obj.(*v1.Pod); ok && pod.Status.StartTime != nil {
			now = instant.Latest(now, pod.Status.StartTime.Time)
		}
	}
	return now
}

func (s Scheduler) fill(sim *scheduler.Simulation, objects []client.Object) error {
	now := s.now(objects)
	for _, obj := range objects {
		if _, scheduled := snapshot.Among(snapshot.ForScheduling, obj); !scheduled || !s.Reads(obj) {
			continue
		}
		switch typed := obj.(type) {
		case *v1alpha1.NodeShard:
			continue
		case *v1alpha1.Reservation:
			obj = unexpired(typed, now)
		}
		if err := sim.Apply(obj); err != nil {
			return fmt.Errorf("%s: %w", obj.GetName(), err)
		}
	}
	// Stencil's Queue hides Volcano's of the same name.
	for _, queue := range snapshot.All[*v1alpha1.Queue](objects) {
		if err := sim.Apply(queue); err != nil {
			return err
		}
	}
	return nil
}

// unexpired keeps alive a reservation that is still on record, since the end in a record may lag.
func unexpired(r *v1alpha1.Reservation, now time.Time) *v1alpha1.Reservation {
	if !r.Spec.Until.After(now) {
		r = r.DeepCopy()
		r.Spec.Until.Time = now.Add(time.Minute)
	}
	return r
}

// usable keeps a scheduler to its shards, or if it has none, to the nodes that nobody owns.
func (s Scheduler) usable(shards []*v1alpha1.NodeShard) func(*v1.Node) bool {
	if s.AllNodes {
		return nil
	}
	schedulers := shard.Schedulers{}
	for _, obj := range shards {
		schedulers[obj.Name] = obj.Spec.SchedulerName
	}
	return shard.NewScope(s.Name, schedulers).Usable
}

// Brief drops the part of a pod's message that only says, node by node, that no preemption helps.
func Brief(message string) string {
	brief, _, _ := strings.Cut(message, " preemption: 0/")
	if _, note, noted := strings.Cut(message[len(brief):], verdict.NoEviction); noted {
		return brief + verdict.NoEviction + note
	}
	return brief
}

// Active reports whether a pod has neither ended nor been deleted.
func Active(pod *v1.Pod) bool { return pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) }

// Waits reports whether a pod is still to get a node.
func Waits(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && Active(pod) }

// stopped is a clock that always shows the same time.
type stopped struct{ now time.Time }

func (s stopped) Now() time.Time                  { return s.now }
func (s stopped) Since(t time.Time) time.Duration { return s.now.Sub(t) }
