package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// refusalMemory is how long a pod that the API server would not delete is passed over as a victim.
const refusalMemory = 5 * time.Minute

type protection struct {
	pod  *Pod
	ends time.Time
}

// Preempted reports whether a pod is on its way out for another's sake.
func (p *Pod) Preempted() bool { return p.victim || preemption.PodTerminatingByPreemption(p.Object) }

// HasVictimsOf reports whether a pod that a unit could have preempted is still on a node, or its devices are not free yet.
func (s *State) HasVictimsOf(u *workload.Unit, n *cluster.Node) bool {
	return s.releasesDevices(n) || slices.ContainsFunc(n.Pods, func(placed *cluster.Pod) bool {
		p := s.PodOf(placed)
		return p.Preempted() && !p.stuck && (p.destination != nil || p.Priority() < u.Priority || p.Scheduler == workload.ThisInstance && p.Queue() != u.Queue)
	})
}

// Evictable reports whether choosing a pod as a victim can be expected to free its room.
func (p *Pod) Evictable() bool { return !p.protected && !p.stuck }

// HasProtected reports whether the API server has lately refused to delete a pod of a node.
func (s *State) HasProtected(n *cluster.Node) bool {
	return len(s.protections) > 0 && slices.ContainsFunc(n.Pods, func(placed *cluster.Pod) bool {
		p := s.PodOf(placed)
		return p != nil && p.protected
	})
}

// MarkVictims counts placed pods as leaving, and returns their objects in the order of their names.
func (s *State) MarkVictims(ctx context.Context, victims []*cluster.Pod) []*v1.Pod {
	objects := make([]*v1.Pod, len(victims))
	for i, placed := range victims {
		p := s.PodOf(placed)
		if !p.Leaving() {
			s.Budgets.spend(p.Object, s.Clock)
		}
		s.handOnReclaims(p)
		p.victim, objects[i] = true, p.Object
		s.sync(ctx, p)
	}
	slices.SortFunc(objects, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return objects
}

// UnmarkVictims takes the victims that were not evicted, and those of them that the API server refused to delete.
func (s *State) UnmarkVictims(ctx context.Context, victims, refused []*v1.Pod) {
	for _, obj := range refused {
		if p := s.pods[obj.UID]; p != nil {
			p.protected, s.protections = true, append(s.protections, protection{p, s.Clock.Now().Add(refusalMemory)})
		}
	}
	for _, obj := range victims {
		if p := s.pods[obj.UID]; p != nil && p.victim {
			p.victim, p.stuck = false, false
			s.stay(p)
			s.sync(ctx, p)
			s.changes.Victims = true
		}
	}
}

func (s *State) endProtections(now time.Time) {
	for len(s.protections) > 0 && !now.Before(s.protections[0].ends) {
		s.protections[0].pod.protected = false
		s.protections, s.changes.Victims = slices.Delete(s.protections, 0, 1), true
	}
}

// RestartGang gives a stalled gang its full time again, and marks the members that are to be evicted.
func (s *State) RestartGang(ctx context.Context, g *workload.Gang, members []*cluster.Pod) []*v1.Pod {
	g.StalledSince, g.Restarted = s.Clock.Now(), g.Started
	return s.MarkVictims(ctx, members)
}
