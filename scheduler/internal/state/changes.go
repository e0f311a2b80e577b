package state

import (
	"context"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Changes is what has happened since the last Settle. It holds nothing of a
// Transaction that was undone, and is valid until the State next changes.
type Changes struct {
	// Anything is set if the rest does not tell all that could help a unit.
	Anything bool

	// Cluster is the changes to nodes and to the pods on them.
	Cluster []cluster.Change
	// Claims is the changes to volumes and devices, and the pods that gave some up.
	Claims []ClaimChange
	// Mounted are the pods with claims that got a node.
	Mounted          []*v1.Pod
	ClaimsUnreserved bool
	// DefaultSpread is set if a default constraint that can refuse a node selects other pods.
	DefaultSpread bool

	Quota quota.Changes
	// Queues have other terms, and at those in Turns this instance has its turn.
	Queues, Turns []string
	// Namespaces have other labels, or another quota on shared GPUs.
	Namespaces []string
	// Victims is set if some placed pods may be evicted that could not be, or will not leave as was thought.
	Victims bool
	// Budgets and ResourceQuotas are set if one of those has changed.
	Budgets, ResourceQuotas bool

	// Reservations are those of a recorded kind that have begun, changed or ended.
	Reservations []*reservation.Reservation
	// Pods have changed in any way. Those in Retry have a cause of their own for another attempt.
	Pods, Retry []*workload.Pod
	Gangs       []workload.GangChange
}

// ClaimChange is an event for upstream's queueing hints. Either object may be nil.
type ClaimChange struct {
	Before, After runtime.Object
}

// Settle does the work that events have put off, so that a burst of them causes
// it once. It returns the changes since the last call.
func (s *State) Settle(ctx context.Context, now time.Time) Changes {
	s.Quota.Tick(now)
	s.restructure()
	s.recountDevices(ctx)
	s.resolveAgain()
	s.reclassify(ctx)
	pods, gangs := s.Workloads.Settle(now)
	for _, p := range pods {
		if p.Demand != nil {
			s.settlePlaced(s.byID[p.ID], now)
		} else if p.State == workload.Waiting && (s.Quota.Nested() || len(s.changes.Queues) > 0) {
			s.charge(s.byID[p.ID])
		}
		if len(s.destinations) > 0 {
			s.takeDestination(p)
		}
		s.followOwner(p)
	}
	for _, g := range gangs {
		s.holdVacancies(g.Gang, now)
		s.followGang(g.Gang, now)
		s.changes.Victims = s.changes.Victims || g.Weakened
	}
	s.restoreRecords(now)
	s.endReservations(now)
	s.reviewGuarantees()
	s.reviewTurns(now)
	s.endProtections(now)

	changes := s.changes
	s.changes = Changes{}
	logged, complete := s.Cluster.Since(s.cursor)
	s.cursor = s.Cluster.Now()
	changes.Cluster, changes.Anything = logged, changes.Anything || !complete
	changes.Pods, changes.Gangs, changes.Quota = pods, gangs, s.Quota.TakeChanges()
	return changes
}

func (s *State) restructure() {
	r := s.Quota.Restructure()
	s.changes.Queues = append(s.changes.Queues, r.Queues...)
	s.unresolvedQueues.Insert(r.Access...)
	for _, name := range r.Queues {
		s.followDefragment(name)
	}
	if r.Pools {
		s.rechargeAll()
		s.changes.Anything = true
	}
}

func (s *State) settlePlaced(p *Pod, now time.Time) {
	if p.since.IsZero() {
		p.since = now
	}
	if g := p.Gang; g != nil {
		g.RunsSince = instant.Earliest(g.RunsSince, p.startTime())
	}
	s.charge(p)
}

// Deadline returns when to call Settle though no event has come, or zero.
func (s *State) Deadline() time.Time {
	deadline := s.Reservations.NextEnd()
	if len(s.protections) > 0 {
		return instant.Earliest(deadline, s.protections[0].ends)
	}
	return deadline
}

func (s *State) resolveAgain() {
	if len(s.unresolved)+len(s.unresolvedQueues) == 0 {
		return
	}
	all := s.unresolved.Has(metav1.NamespaceAll)
	for _, p := range byAge(s.Pods(), func(p *Pod) bool {
		return all || s.unresolved.Has(p.Object.Namespace) || s.Workloads.DependsOn(&p.Pod, s.unresolvedQueues)
	}) {
		p.Scheduler = s.schedulerOf(p.Object)
		s.Workloads.ResolveAgain(&p.Pod)
	}
	clear(s.unresolved)
	clear(s.unresolvedQueues)
}

// reclassify moves the waiting pods that a selector has begun to tell apart.
func (s *State) reclassify(ctx context.Context) {
	keys := s.Classes.NewlyWatched()
	if len(keys) == 0 {
		return
	}
	watched := sets.New(keys...)
	for _, p := range byAge(s.waitingPods, func(p *Pod) bool {
		for key := range p.Object.Labels {
			if watched.Has(key) {
				return true
			}
		}
		return false
	}) {
		s.sync(ctx, p)
	}
}

// byAge sorts the pods that it keeps, so that a simulation does not depend on the order of a map.
func byAge(pods iter.Seq[*Pod], keep func(*Pod) bool) (kept []*Pod) {
	for p := range pods {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	slices.SortFunc(kept, func(a, b *Pod) int { return workload.CompareAge(&a.Pod, &b.Pod) })
	return kept
}

func (s *State) retry(p *workload.Pod) { s.changes.Retry = append(s.changes.Retry, p) }

func (s *State) retryGang(g *workload.Gang) {
	for _, p := range slices.SortedFunc(g.Members(), workload.CompareAge) {
		if p.State == workload.Waiting && !p.GoesAlone() {
			s.retry(p)
			return
		}
	}
}
