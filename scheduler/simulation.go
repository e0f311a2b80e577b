package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
)

// SimulationOptions configure a Simulation. The zero value works.
type SimulationOptions struct {
	// Name is the spec.schedulerName to answer to. Default: "stencil".
	Name   string
	Config configv1alpha1.Scheduler
	// Clock times backoff and idleness. Default: the real one.
	Clock clock.PassiveClock
	// Seed breaks ties. The same seed and the same calls give the same decisions.
	Seed uint64
	// Usable says which nodes the scheduler may bind to. Default: those of its
	// NodeShards, by the nodes' labels, or else those that no shard owns.
	Usable func(*v1.Node) bool
}

// Simulation is the scheduler's core with no API server. Objects need their
// UIDs and the API's defaults; they are kept, and never changed. It is not safe
// for concurrent use.
type Simulation struct {
	ctx  context.Context //nolint:containedctx // It is the lifetime of the plugins, not of a call.
	core *core.Core
	// reserved holds the placements with claims until their pods are bound or deleted.
	reserved map[types.UID]core.Decision
	// scope follows from the NodeShards that were applied.
	shards shard.Schedulers
	scope  shard.Scope
}

// Decision is what the scheduler does about one pod.
type Decision struct {
	Pod *v1.Pod
	// Node is where the pod goes. Its room there is held from now on, whether or
	// not the pod is applied again as bound. If empty, the pod waits.
	Node string
	// Annotations give the pod its slices of the node's shared GPUs. The pod needs
	// them to keep those when it is applied as bound.
	Annotations map[string]string
	// Reason and Message say why the pod waits, as its PodScheduled condition
	// would. A wait is reported again only if Reason or Nominated changes, there
	// are new victims, or a bind has failed since.
	Reason, Message string
	// Nominated is the node on which room is promised to a pod that waits.
	Nominated string
	// Victims have to go for the pod or its gang. They stay until they are deleted.
	// With the Reason "GangTimeout" they are the bound members of a gang that
	// starts over, and Pod is one of them.
	Victims []*v1.Pod
	// Path is how the decision was reached: "reuse", "scan", "ranked" or "full",
	// as in the metric stencil_decisions_total. It is empty if no node was judged.
	Path string
}

// NewSimulation returns a Simulation of an empty cluster. Cancel ctx to free it.
func NewSimulation(ctx context.Context, opts SimulationOptions) (*Simulation, error) {
	config, err := complete(opts.Config)
	if err != nil {
		return nil, err
	}
	c, err := core.New(ctx, core.Options{
		Name:      cmp.Or(opts.Name, v1alpha1.DefaultSchedulerName),
		Config:    config,
		Clock:     cmp.Or[clock.PassiveClock](opts.Clock, clock.RealClock{}),
		Random:    rand.New(rand.NewPCG(opts.Seed, 0)),
		Informers: informers.NewFactory(nil),
		Usable:    opts.Usable,
	})
	if err != nil {
		return nil, err
	}
	_, err = c.Plugins.WatchClaims(informers.Handler(func(before, after runtime.Object) { c.Update(ctx, before, after) }))
	s := &Simulation{ctx: ctx, core: c, reserved: map[types.UID]core.Decision{}, scope: shard.NewScope(c.Name, nil)}
	if c.Usable == nil {
		c.Usable = func(node *v1.Node) bool { return s.scope.Usable(node) }
	}
	return s, err
}

// Apply creates or updates an object. It refuses a kind that has no bearing on placement.
func (s *Simulation) Apply(obj runtime.Object) error {
	if pod, ok := obj.(*v1.Pod); ok {
		if pod.UID == "" {
			return errors.New("pod " + pod.Name + " has no UID")
		}
		if pod.Spec.NodeName != "" {
			delete(s.reserved, pod.UID)
		}
	}
	if core.Keeps(obj) {
		s.core.Update(s.ctx, nil, obj)
		return nil
	}
	if group, ok := gang.GroupOf(obj); ok {
		s.core.SetGroup(group)
		return nil
	}
	if queue, ok := gang.QueueOf(obj); ok {
		s.core.SetQueue(queue)
		return nil
	}
	if obj, ok := obj.(*v1alpha1.NodeShard); ok {
		s.setShard(obj.Name, obj.Spec.SchedulerName)
		return nil
	}
	informer, err := s.informerFor(obj)
	if err != nil {
		return err
	}
	if claim, ok := obj.(*resourcev1.ResourceClaim); ok && claim.Status.Allocation != nil {
		s.core.Plugins.ForgetReservation(claim)
	}
	return informer.Set(obj)
}

// Delete removes an object, if it is there.
func (s *Simulation) Delete(obj runtime.Object) error {
	if group, ok := gang.GroupOf(obj); ok {
		s.core.DeleteGroup(group.Key)
		return nil
	}
	if queue, ok := gang.QueueOf(obj); ok {
		s.core.DeleteQueue(queue.Name)
		return nil
	}
	if obj, ok := obj.(*v1alpha1.NodeShard); ok {
		s.setShard(obj.Name, "")
		return nil
	}
	if !core.Keeps(obj) {
		informer, err := s.informerFor(obj)
		if err != nil {
			return err
		}
		if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
			s.core.Plugins.ForgetReservation(claim)
		}
		return informer.Delete(obj)
	}
	s.core.Update(s.ctx, obj, nil)
	if pod, ok := obj.(*v1.Pod); ok && s.reserved[pod.UID].Claims != nil {
		s.FailBind(pod, errors.New("the pod was deleted"))
	}
	return nil
}

// FailBind undoes the placement of a pod that has not been applied as bound.
// The pod is tried again after a backoff.
func (s *Simulation) FailBind(pod *v1.Pod, cause error) {
	d := s.reserved[pod.UID]
	delete(s.reserved, pod.UID)
	if d.Pod = pod; d.Claims != nil {
		d.Claims.Unreserve(s.ctx, d.Node)
	}
	s.core.BindFailed(s.ctx, d, cause)
}

// SuspectLock keeps GPU pods off a locked node until its lock changes, as if one had waited for it in vain.
func (s *Simulation) SuspectLock(node string) { s.core.SuspectLock(node) }

func (s *Simulation) informerFor(obj runtime.Object) (*informers.Local, error) {
	informer, ok := s.core.Informers.Local(obj)
	if !ok {
		return nil, fmt.Errorf("%T has no bearing on placement", obj)
	}
	return informer, nil
}

// Next makes one decision. It reports false if no pod is left to try.
func (s *Simulation) Next() (Decision, bool) {
	d, ok := s.core.Next(s.ctx)
	for d.Reworded {
		d, ok = s.core.Next(s.ctx)
	}
	if d.Claims != nil {
		s.reserved[d.Pod.UID] = d
	}
	var annotations map[string]string
	if d.Cards != nil {
		annotations = map[string]string{hami.AllocatedAnnotation: d.Cards.String(), hami.NodeAnnotation: d.Node}
	}
	return Decision{
		Pod: d.Pod, Node: d.Node, Annotations: annotations, Reason: d.Reason, Message: d.Message,
		Nominated: d.Nominated, Victims: d.Victims, Path: string(d.Path),
	}, ok
}
