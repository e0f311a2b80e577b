package state

import (
	"context"
	"iter"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// claimUsers are the placed pods that name each ResourceClaim, by queue. The first in a queue is charged for the claim.
type claimUsers map[types.NamespacedName]map[string][]*Pod

// claimUse is where a pod is among the claimUsers.
type claimUse struct {
	queue  string
	claims []types.NamespacedName
}

// release is a claim of a victim that has gone, whose devices are not free yet.
type release struct {
	node *cluster.Node
	pod  types.UID
}

// followClaims keeps a pod among the users of its claims for as long as it is placed.
func (s *State) followClaims(p *Pod) {
	if p.use == nil && (p.Placed == nil || len(p.Object.Spec.ResourceClaims) == 0) {
		return
	}
	var now *claimUse
	if p.Placed != nil {
		now = &claimUse{p.Queue(), slices.Collect(upstream.DeviceClaimsOf(p.Object))}
	}
	was := p.use
	if was != nil && now != nil && was.queue == now.queue && slices.Equal(was.claims, now.claims) {
		return
	}
	if p.use = now; was != nil {
		s.leaveClaims(p, was)
	}
	for _, claim := range ptr.Deref(now, claimUse{}).claims {
		if s.claimUsers[claim] == nil {
			s.claimUsers[claim] = map[string][]*Pod{}
		}
		s.claimUsers[claim][now.queue] = append(s.claimUsers[claim][now.queue], p)
	}
}

func (s *State) leaveClaims(p *Pod, was *claimUse) {
	for _, claim := range was.claims {
		byQueue := s.claimUsers[claim]
		users := slices.DeleteFunc(byQueue[was.queue], func(user *Pod) bool { return user == p })
		if byQueue[was.queue] = users; len(users) > 0 {
			s.recharge(users[0])
		} else if delete(byQueue, was.queue); len(byQueue) == 0 {
			delete(s.claimUsers, claim)
		}
	}
}

func (s *State) updateClaim(claim *resourcev1.ResourceClaim) {
	name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	for _, users := range s.claimUsers[name] {
		s.recharge(users[0])
	}
	s.checkRelease(name)
}

// awaitRelease is for a victim that has gone. A controller, or the end of its bind, frees its devices a moment later.
func (s *State) awaitRelease(victim *cluster.Pod) {
	for claim := range s.Plugins.ClaimsHeldBy(victim.Object) {
		if name := (types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}); s.isHeld(name, victim.Object.UID) {
			s.releases[name] = release{victim.Node, victim.Object.UID}
		}
	}
}

func (s *State) checkRelease(name types.NamespacedName) {
	if r, awaited := s.releases[name]; awaited && !s.isHeld(name, r.pod) {
		delete(s.releases, name)
		s.changes.Victims = true
	}
}

// isHeld reports whether a claim is reserved for a pod, or has an allocation that is not written yet.
func (s *State) isHeld(name types.NamespacedName, pod types.UID) bool {
	claim, allocation := s.Plugins.DeviceClaim(name)
	return allocation != nil && (claim.Status.Allocation == nil || upstream.IsReservedFor(claim, pod))
}

func (s *State) releasesDevices(n *cluster.Node) bool {
	for _, r := range s.releases {
		if r.node == n {
			return true
		}
	}
	return false
}

func (s *State) updateSlice(ctx context.Context, obj *resourcev1.ResourceSlice, exists bool) {
	for _, name := range s.Devices.SetSlice(ctx, obj, exists) {
		if name == "" {
			s.offerSharedDevices()
		} else if n := s.Cluster.Node(name); n != nil {
			s.offerNode(n)
		}
	}
}

func (s *State) offerSharedDevices() { s.Quota.SetShared(s.Devices.On("").Demand()) }

// recountDevices follows the changes to DeviceClasses.
func (s *State) recountDevices(ctx context.Context) {
	if !s.classesChanged {
		return
	}
	s.classesChanged = false
	s.Devices.Recount(ctx)
	s.Quota.SetGPUClasses(s.Devices.UnnamedGPUs())
	s.offerSharedDevices()
	for n := range s.Cluster.Nodes() {
		s.offerNode(n)
	}
	s.rechargeAll()
}

// OfClaim returns what a ResourceClaim has, is about to get, or else needs at least.
func (s *State) OfClaim(name types.NamespacedName) resources.Demand {
	claim, allocation := s.Plugins.DeviceClaim(name)
	if claim == nil {
		return nil
	}
	return s.Devices.OfClaim(claim, allocation)
}

// ClaimsToCharge yields those of a waiting pod for which its queue has not been charged.
func (s *State) ClaimsToCharge(p *workload.Pod) iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		for claim := range upstream.DeviceClaimsOf(p.Object) {
			if len(s.claimUsers[claim][p.Queue()]) == 0 && !yield(claim) {
				return
			}
		}
	}
}

// holdDeviceGPUs lets the next member of a gang be packed beside this one, before any account has heard of it.
func (s *State) holdDeviceGPUs(a Assignment) {
	if a.Claims == nil || !s.Devices.HasGPUs() {
		return
	}
	count := s.Devices.GPUsIn(s.Holds(a.placed.Request, a.Node))
	for claim := range s.ClaimsToCharge(a.Pod) {
		count += s.Devices.GPUsIn(s.OfClaim(claim))
	}
	s.Cluster.HoldDeviceGPUs(a.placed, count)
}

// Freed returns the part of a placed pod's Demand that would end with it. A claim that it shares stays.
func (s *State) Freed(p *Pod) resources.Demand {
	if p.use == nil {
		return p.Demand
	}
	return s.demandWith(p, func(users []*Pod) bool { return len(users) == 1 })
}

// withDevices adds the names that a request has as DRA devices, where a node does not list it. With no node, that is where none does.
func (s *State) withDevices(demand resources.Demand, n *cluster.Node) resources.Demand {
	if s.Devices.Empty() {
		return demand
	}
	all := demand
	for _, wanted := range demand {
		if !wanted.Name.IsDevice() || wanted.Name == resources.Cards ||
			n != nil && n.Usage.Scalar(wanted.Name).Allocatable > 0 || n == nil && s.Cluster.HasResource(wanted.Name.Value()) {
			continue
		}
		if class := s.Plugins.DeviceClassOf(wanted.Name.Value()); class != "" {
			all = all.Plus(s.Devices.Beside(class, wanted))
		}
	}
	return all
}
