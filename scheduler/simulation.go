package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cycle"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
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
	// Slice is how long, by the Clock, an attempt runs before it gives way to others. Default: to its end.
	Slice time.Duration
	// ProvisionClaims has the volumes and devices of placed pods made at once, when
	// another pod waits for its own. Without it, that is the caller's to apply. Those
	// that the members of a gang share are made either way. It also has a deleted pod's devices freed.
	ProvisionClaims bool
	// TrustsHints leaves out the retry of each waiting unit every five minutes, which only guards against a missed
	// wake-up. On a virtual clock that would be most of the work. The Deadline may then be centuries away.
	TrustsHints bool
}

// Simulation is the scheduler's core with no API server. Objects need their
// UIDs and the API's defaults; they are kept, and never changed. It is not safe
// for concurrent use.
type Simulation struct {
	ctx           context.Context //nolint:containedctx // It is the lifetime of the plugins, not of a call.
	cycle         *cycle.Cycle
	state         *state.State
	claims        claims
	records       []*v1alpha1.Reservation
	missedWakeUps wakeUpCounter
	// lastAnnotations saves a map for each placement.
	lastAnnotations map[string]string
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
	// Annotations are those of the Binding. The pod needs them to keep its queue and
	// its slices of the node's shared GPUs when it is applied as bound. The map must not be changed.
	Annotations map[string]string
	// Reason and Message say why the pod waits, as its PodScheduled condition
	// would. A wait is reported again only if Reason or Nominated changes, there
	// are new victims, or a bind has failed since.
	Reason, Message string
	// Nominated is the node on which room is promised to a pod that waits.
	Nominated string
	// Victims have to go for the pod or its gang. They stay until they are deleted.
	// With the Reason "GangTimeout" they are the bound members of a gang that
	// starts over, and with "Backfill" a pod in reserved room. Pod is then one of them.
	Victims []*v1.Pod
	// MaxGrace, if set, bounds the grace period of a pod in reserved room.
	MaxGrace time.Duration
	// Rules say by which each of the Victims goes.
	Rules []verdict.Rule
	// MovesTo has the node that is booked for each of the Victims' replacements, if they are moved.
	MovesTo []string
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
	name := cmp.Or(opts.Name, v1alpha1.DefaultSchedulerName)
	s := &Simulation{
		ctx: ctx, scope: shard.NewScope(name, nil),
		claims: claims{provision: opts.ProvisionClaims, reserved: map[types.UID]decision.Bind{}},
	}
	if opts.Usable == nil {
		opts.Usable = func(node *v1.Node) bool { return s.scope.Usable(node) }
	}
	s.cycle, err = cycle.New(ctx, cycle.Options{
		Options: state.Options{
			Name: name, Config: config, Clock: cmp.Or[clock.PassiveClock](opts.Clock, clock.RealClock{}),
			Informers: informers.NewFactory(nil), Usable: opts.Usable,
		},
		Random: rand.New(rand.NewPCG(opts.Seed, 0)), Slice: opts.Slice, Observer: &s.missedWakeUps, TrustsHints: opts.TrustsHints,
	})
	if err != nil {
		return nil, err
	}
	s.state = s.cycle.State
	_, err = s.state.Plugins.WatchClaims(informers.Handler(func(before, after runtime.Object) { s.state.Update(ctx, before, after) }))
	return s, err
}

// Apply creates or updates an object. It refuses a kind that has no bearing on placement.
// Reservations are taken over as a new leader would, so they must come before the first decision.
func (s *Simulation) Apply(obj runtime.Object) error {
	if pod, ok := obj.(*v1.Pod); ok {
		if pod.UID == "" {
			return errors.New("pod " + pod.Name + " has no UID")
		}
		if pod.Spec.NodeName != "" {
			delete(s.claims.reserved, pod.UID)
		}
	}
	if state.Keeps(obj) {
		s.state.Update(s.ctx, nil, obj)
		return nil
	}
	if group, ok := gang.GroupOf(obj); ok {
		s.state.SetGroup(group)
		return nil
	}
	if queue, ok := queuetree.QueueOf(obj); ok {
		s.state.SetQueue(queue)
		return nil
	}
	switch obj := obj.(type) {
	case *v1alpha1.NodeShard:
		s.setShard(obj.Name, obj.Spec.SchedulerName)
		return nil
	case *v1alpha1.Reservation:
		s.records = append(s.records, obj)
		s.state.SetRecords(s.records)
		return nil
	}
	informer, err := s.informerFor(obj)
	if err != nil {
		return err
	}
	if claim, ok := obj.(*resourcev1.ResourceClaim); ok && claim.Status.Allocation != nil {
		s.state.Plugins.ForgetReservation(claim)
	}
	return informer.Set(obj)
}

// Delete removes an object, if it is there.
func (s *Simulation) Delete(obj runtime.Object) error {
	if group, ok := gang.GroupOf(obj); ok {
		s.state.DeleteGroup(group.Key)
		return nil
	}
	if queue, ok := queuetree.QueueOf(obj); ok {
		s.state.DeleteQueue(queue.Name)
		return nil
	}
	if obj, ok := obj.(*v1alpha1.NodeShard); ok {
		s.setShard(obj.Name, "")
		return nil
	}
	if !state.Keeps(obj) {
		informer, err := s.informerFor(obj)
		if err != nil {
			return err
		}
		if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
			s.state.Plugins.ForgetReservation(claim)
		}
		return informer.Delete(obj)
	}
	pod, isPod := obj.(*v1.Pod)
	if isPod && slices.ContainsFunc(s.claims.unwritten, func(d decision.Bind) bool { return d.Pod.UID == pod.UID }) {
		s.provisionAll()
	}
	if s.state.Update(s.ctx, obj, nil); !isPod {
		return nil
	}
	if s.claims.reserved[pod.UID].Claims != nil {
		s.FailBind(pod, errors.New("the pod was deleted"))
	}
	return s.releaseDevices(pod)
}

// FailBind undoes the placement of a pod that has not been applied as bound.
// The pod is tried again after a backoff.
func (s *Simulation) FailBind(pod *v1.Pod, cause error) {
	d := s.claims.reserved[pod.UID]
	delete(s.claims.reserved, pod.UID)
	if d.Pod = pod; d.Claims != nil {
		d.Claims.Unreserve(s.ctx, d.Node)
	}
	s.cycle.BindFailed(s.ctx, d, cause)
}

// TakeOver has the objects that have been applied count as an earlier leader's work.
func (s *Simulation) TakeOver() { s.cycle.TakeOver(s.ctx, s.records) }

// SuspectLock keeps GPU pods off a locked node until its lock changes, as if one had waited for it in vain.
func (s *Simulation) SuspectLock(node string) { s.state.SuspectLock(node) }

func (s *Simulation) informerFor(obj runtime.Object) (*informers.Local, error) {
	informer, ok := s.state.Informers.Local(obj)
	if !ok {
		return nil, fmt.Errorf("%T has no bearing on placement", obj)
	}
	return informer, nil
}

// FailEviction is for a Decision whose victims the API server refused to delete.
func (s *Simulation) FailEviction(d Decision, cause error) {
	s.cycle.EvictionFailed(s.ctx, d.Pod, d.Victims, d.Victims, cause)
}

// Next makes one decision. It reports false if no pod is left to try.
func (s *Simulation) Next() (Decision, bool) {
	for {
		if d, worked := s.Step(); d.Pod != nil || !worked {
			return d, worked
		}
	}
}

// Step is Next for a caller that applies changes while an attempt has given way.
// It does one piece of work at most, and the Decision is zero if that led to none.
func (s *Simulation) Step() (_ Decision, worked bool) {
	d, worked := s.cycle.Next(s.ctx)
	switch d := d.(type) {
	case decision.Bind:
		return s.placement(d), true
	case decision.Provision:
		s.cycle.Provisioned(s.ctx, d, s.provision(d.Pod, d.Node, d.Claims))
	case decision.Wait:
		s.claims.awaited = s.claims.awaited || class.HasClaims(d.Pod)
		if !d.Reworded {
			return waiting(d), true
		}
	case decision.Evict:
		evict := waiting(d.Wait)
		for _, v := range d.Victims {
			evict.Victims, evict.Rules = append(evict.Victims, v.Pod), append(evict.Rules, v.Rule)
			if v.Rule == verdict.ByDefragment {
				evict.MovesTo = append(evict.MovesTo, v.To)
			}
		}
		return evict, true
	case decision.Restart:
		return Decision{Pod: d.Members[0], Reason: decision.ReasonGangTimeout, Message: d.Message, Victims: d.Members,
			Rules: slices.Repeat([]verdict.Rule{verdict.ByGangTimeout}, len(d.Members))}, true
	case decision.Recall:
		return Decision{Pod: d.Pod, Reason: string(d.Rule), Message: d.Message, Victims: []*v1.Pod{d.Pod}, Rules: []verdict.Rule{d.Rule}, MaxGrace: d.MaxGrace}, true
	}
	return Decision{}, worked || s.provisionAwaited()
}

func (s *Simulation) placement(d decision.Bind) Decision {
	if s.lastAnnotations[v1alpha1.ChargedQueueAnnotation] != d.ChargedQueue {
		s.lastAnnotations = map[string]string{v1alpha1.ChargedQueueAnnotation: d.ChargedQueue}
	}
	placed := Decision{Pod: d.Pod, Node: d.Node, Annotations: s.lastAnnotations, Path: string(d.Path)}
	if d.Backfill.Annotations(d.Pod) != nil {
		placed.Annotations = d.Annotations()
	}
	if d.Claims != nil {
		s.claims.note(d)
	}
	if d.Cards != nil {
		placed.Annotations = labels.Merge(placed.Annotations, labels.Set{hami.AllocatedAnnotation: d.Cards.String(), hami.NodeAnnotation: d.Node})
	}
	return placed
}

func waiting(d decision.Wait) Decision {
	return Decision{Pod: d.Pod, Reason: d.Reason, Message: d.Message, Nominated: d.Nominated, Path: string(d.Path)}
}

// Deadline returns the time at which Next may have a decision though nothing is applied, or zero.
func (s *Simulation) Deadline() time.Time { return s.cycle.Deadline() }

// MissedWakeUps counts the pods and gangs that only the timed retry found room for, as stencil_missed_wakeups_total does.
func (s *Simulation) MissedWakeUps() int { return int(s.missedWakeUps) }

type wakeUpCounter int

func (c *wakeUpCounter) MissedWakeUp()                 { *c++ }
func (*wakeUpCounter) CountWaiting(_, _ string, _ int) {}
func (*wakeUpCounter) AttemptFailed(string)            {}
