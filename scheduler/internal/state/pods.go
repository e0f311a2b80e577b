package state

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Pod is a pod as work, and its place.
type Pod struct {
	// The search for victims reads many pods, and finds what it needs of each in the first cache line.

	// Placed is set while the pod takes room, whether it is bound or about to be.
	Placed *cluster.Pod
	// victim is set from the decision to evict the pod, before the API server shows it.
	victim bool
	// protected is set for a while after the API server has refused to delete the pod.
	protected bool
	// stuck is set for a victim that has not gone by the end of the nomination that waited for it.
	stuck bool
	// observed is set once the mix of requests has counted the pod.
	observed bool

	workload.Pod
	charge quota.Charge
	seat   seat
	// use is set while the pod is placed and has ResourceClaims.
	use *claimUse
	// reclaims is nil unless the pod has reclaimed room.
	reclaims *reclaimer
	// backfill is nil unless the pod was placed in reserved room.
	backfill *backfilled
	// destination is set for a pod that is being moved.
	destination *reservation.Reservation
	// awaited is how long reservations have waited in vain for the pod to end.
	awaited time.Duration
	// since is when the pod was placed, or once it is bound, first seen so. Before that, it is when its cards were first held.
	since time.Time
}

func (p *Pod) place(placed *cluster.Pod) {
	p.Placed, placed.Ref, p.since = placed, int32(p.ID), time.Time{}
}

// PlacedSince returns when a settled pod was first seen bound, or else was placed.
func (p *Pod) PlacedSince() time.Time { return p.since }

// RunsSince returns when a settled pod's work started, which for a member is when its gang's did.
func (p *Pod) RunsSince() time.Time {
	if p.Gang != nil {
		return p.Gang.RunsSince
	}
	return p.startTime()
}

func (p *Pod) startTime() time.Time {
	if started := p.Object.Status.StartTime; started != nil {
		return started.Time
	}
	return p.since
}

// Assumed reports whether a pod is placed, and not yet seen bound.
func (p *Pod) Assumed() bool { return p.Placed != nil && p.Object.Spec.NodeName == "" }

// Leaving reports whether a pod is terminating, or chosen as a victim.
func (p *Pod) Leaving() bool { return p.victim || p.Object.DeletionTimestamp != nil }

func (s *State) updatePod(ctx context.Context, old, obj *v1.Pod, exists bool) {
	// A watch that was broken shows a pod made again under its name as an update.
	if old != nil && (!exists || old.UID != obj.UID) {
		s.deletePod(old.UID)
	}
	if exists {
		s.setPod(ctx, obj)
	}
}

func (s *State) setPod(ctx context.Context, obj *v1.Pod) {
	if obj.Spec.NodeName == "" {
		prefetch.Template(obj)
		prefetch.Pod(obj)
	}
	scheduler, finished := s.schedulerOf(obj), podutil.IsPodTerminal(obj)
	if finished && scheduler != workload.ThisInstance {
		s.deletePod(obj.UID)
		return
	}
	p, known := s.pods[obj.UID]
	switch {
	case !known:
		p = &Pod{}
		s.pods[obj.UID] = p
		s.Workloads.Add(&p.Pod, obj)
		s.byID.Set(p.ID, p)
		if !finished {
			s.Classes.Watch(obj)
		}
		s.noteRun(p, obj)
	case finished:
		s.noteRun(p, obj)
		s.vacate(p) // The pod stays known: a gang counts the members that have succeeded.
	case p.State == workload.Waiting && mayFareBetter(p.Object, obj):
		s.retry(&p.Pod)
	case p.Placed != nil:
		s.reviewRecallsAfterUpdate(p, obj)
	}
	p.Object, p.Scheduler = obj, scheduler
	s.Workloads.Resolve(&p.Pod)
	if !finished {
		s.followPlacement(p)
	}
	waited := p.State == workload.Waiting
	s.sync(ctx, p)
	// Our own pod's status knows more than we do only at first sight. Later it echoes our writes.
	if scheduler != workload.ThisInstance || !waited {
		s.adoptNomination(p)
	}
	s.followReservation(p)
}

// mayFareBetter finds the changes that could help a waiting pod, and leave it in its class.
func mayFareBetter(old, pod *v1.Pod) bool {
	return !equality.Semantic.DeepEqual(old.Status.ResourceClaimStatuses, pod.Status.ResourceClaimStatuses) ||
		!ptr.Equal(old.Spec.ActiveDeadlineSeconds, pod.Spec.ActiveDeadlineSeconds)
}

func (s *State) schedulerOf(obj *v1.Pod) workload.Scheduler {
	switch name := obj.Spec.SchedulerName; {
	case name == s.Name || slices.Contains(s.Config.Aliases, name):
		return workload.ThisInstance
	case s.instances.Has(name):
		return workload.OtherInstance
	default:
		return workload.OtherScheduler
	}
}

// followPlacement counts a pod on the node that its object names, or that it is being bound to.
func (s *State) followPlacement(p *Pod) {
	node := p.Object.Spec.NodeName
	switch {
	case p.Placed != nil && (node == "" || node == p.Placed.Node.Name):
		if p.Placed.Object.Spec.NodeName != node {
			p.since = time.Time{}
		}
		s.Cluster.Update(p.Placed, p.Object)
	case node != "":
		s.unplace(p)
		p.place(s.Cluster.Place(p.Object, node))
		s.readBackfill(p)
		s.notePlaced(p)
		s.observe(p, p.Placed.Request, "")
	}
}

func (s *State) notePlaced(p *Pod) {
	s.shrinkMinResources(p)
	s.reviewRecallsAfterPlacement(p)
	if class.HasClaims(p.Object) {
		s.changes.Mounted = append(s.changes.Mounted, p.Object)
	}
}

func (s *State) unplace(p *Pod) {
	placed := p.Placed
	if placed == nil {
		return
	}
	s.endBackfill(p)
	s.endMove(p)
	s.reviewRecallsAfterPod(p)
	s.dropBlocker(placed)
	if p.Preempted() && !s.Devices.Empty() {
		s.awaitRelease(placed)
	}
	p.Placed, p.victim = nil, false
	s.Cluster.Remove(placed)
	s.noteUnmounted(placed)
}

func (s *State) noteUnmounted(p *cluster.Pod) {
	if class.HasClaims(p.Object) {
		// Upstream's hints ignore a pod without a node, as is one that was about to be bound.
		gone := *p.Object
		gone.Spec.NodeName = p.Node.Name
		s.changes.Claims = append(s.changes.Claims, ClaimChange{Before: &gone})
	}
}

// vacate ends all that a pod holds or waits for, while its Object is still the last one that ran.
func (s *State) vacate(p *Pod) {
	if !podutil.IsPodTerminal(p.Object) {
		s.Classes.Unwatch(p.Object)
	}
	s.ReleaseRoomOf(&p.Pod)
	s.leaveClass(p)
	s.noteVacancy(p)
	if p.Placed != nil {
		s.noteEnd(p)
	}
	s.unplace(p)
}

func (s *State) deletePod(uid types.UID) {
	if p := s.pods[uid]; p != nil {
		s.vacate(p)
		delete(s.pods, uid)
		s.byID.Set(p.ID, nil)
		s.Workloads.Remove(&p.Pod)
		s.charge(p)
	}
}

// sync follows every change to a pod, and brings its state, class and charge in line.
func (s *State) sync(ctx context.Context, p *Pod) {
	state := p.stateNow()
	if state != workload.Waiting || p.Class != nil && !s.Classes.Describes(p.Class, p.Object) {
		s.leaveClass(p)
	}
	if state == workload.Waiting && p.Class == nil {
		p.Class = s.Classes.Join(ctx, p.Object)
		s.waiting.Set(p.ID, true)
		s.Workloads.Touch(&p.Pod)
		if p.Class.Refusal == nil {
			s.observe(p, p.Class.Request, p.Class.Family.NodeKey)
		}
	}
	s.Workloads.SetState(&p.Pod, state, s.demandOf(p))
	s.charge(p)
}

func (p *Pod) stateNow() workload.State {
	switch phase := p.Object.Status.Phase; {
	case phase == v1.PodFailed:
		return workload.Failed
	case p.Object.DeletionTimestamp != nil:
		return workload.Inactive
	case p.victim:
		return workload.Victim
	case phase == v1.PodSucceeded:
		return workload.Succeeded
	case p.Assumed():
		return workload.Binding
	case p.Placed != nil && (phase == v1.PodRunning || p.Object.Status.StartTime != nil):
		return workload.Running // A kubelet that refuses a pod fails it with its first word on it.
	case p.Placed != nil:
		return workload.Bound
	case p.Scheduler != workload.ThisInstance:
		return workload.Inactive
	case len(p.Object.Spec.SchedulingGates) > 0:
		return workload.Gated
	default:
		return workload.Waiting
	}
}

func (s *State) leaveClass(p *Pod) {
	if p.Class != nil {
		s.Classes.Leave(p.Class, s.Clock)
		s.waiting.Set(p.ID, false)
		p.Class = nil
	}
}

func (s *State) observe(p *Pod, request *cluster.Request, nodeKey string) {
	if !p.observed {
		p.observed = true
		s.Mix.Observe(request, p.Object, nodeKey)
	}
}

// Unassume gives back the room of a pod whose bind is known to have failed. It
// returns the node that the pod had, or "" if it was not being bound.
func (s *State) Unassume(ctx context.Context, p *Pod) string {
	if !p.Assumed() {
		return ""
	}
	node := p.Placed.Node.Name
	s.unplace(p)
	s.sync(ctx, p)
	s.Workloads.Resolve(&p.Pod) // It is free to follow its group again.
	return node
}

// SetProvisioning notes whether a member's claims are being made while its gang waits.
func (s *State) SetProvisioning(p *workload.Pod, provisioning bool) {
	p.Provisioning = provisioning
	if !provisioning {
		s.retry(p)
	}
}

// ClaimsUnreserved notes that volumes or devices are free again, which no event shows.
func (s *State) ClaimsUnreserved() {
	s.changes.ClaimsUnreserved = true
	for name := range s.releases {
		s.checkRelease(name)
	}
}

// Visit returns the class of a pod that need not be known, which is kept until leave is called.
func (s *State) Visit(ctx context.Context, pod *v1.Pod) (c *class.Class, leave func()) {
	s.Classes.Watch(pod)
	c = s.Classes.Join(ctx, pod)
	s.Classes.Refresh(c)
	return c, func() {
		s.Classes.Leave(c, s.Clock)
		s.Classes.Unwatch(pod)
	}
}
