package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// TakeOver starts a term as the leader, with the reservations that the last one recorded.
func (s *State) TakeOver(records []*v1alpha1.Reservation) {
	s.Workloads.TakeOver()
	s.SetRecords(records)
	for _, p := range byAge(s.waitingPods, func(*Pod) bool { return true }) {
		s.readNomination(p)
	}
}

// RestoreUsage has the queues go on from the use that the last leader recorded. A standby's own
// count would differ a little, and cost every queue a write.
func (s *State) RestoreUsage(queues map[string]*v1alpha1.QueueStatus) {
	for name, status := range queues {
		if status.Usage != nil {
			s.Quota.RestoreUsage(name, status)
		}
	}
}

// StepDown ends a term. It forgets what was decided and is not on record, since the next leader will not know of it.
func (s *State) StepDown(ctx context.Context) {
	for _, p := range byAge(s.Pods(), func(p *Pod) bool { return p.victim || p.Assumed() || p.State == workload.Waiting }) {
		p.victim, p.Provisioning = false, false
		s.stay(p)
		s.sync(ctx, p)
		s.readNomination(p)
	}
	for _, r := range s.destinations {
		s.Release(r)
	}
	s.SetRecords(nil)
}

// readNomination replaces a pod's room with what its status says.
func (s *State) readNomination(p *Pod) {
	if s.Reservations.Nominated(&p.Pod) != p.Object.Status.NominatedNodeName {
		s.ReleaseRoomOf(&p.Pod)
		s.adoptNomination(p)
	}
}

// SetRecords has the next Settle replace the reservations of the recorded kinds with these.
func (s *State) SetRecords(records []*v1alpha1.Reservation) { s.records, s.hasRecords = records, true }

func (s *State) restoreRecords(now time.Time) {
	if !s.hasRecords {
		return
	}
	records := slices.SortedFunc(slices.Values(s.records), func(a, b *v1alpha1.Reservation) int {
		// MinResources comes before Starvation, which must not take its room.
		return cmp.Or(cmp.Compare(a.Spec.Kind, b.Spec.Kind), a.Spec.Since.Compare(b.Spec.Since.Time), cmp.Compare(a.Name, b.Name))
	})
	s.records, s.hasRecords = nil, false
	for _, r := range s.Reservations.All() {
		if r.Kind.Recorded() {
			r.Blockers = nil
			s.Release(r)
		}
	}
	for _, record := range records {
		owner, found := s.ownerOf(record.Spec.Owner)
		if !found || record.Spec.SchedulerName != s.Name {
			continue
		}
		if r := reservation.FromRecord(record, owner); r != nil && len(r.Rooms) > 0 && !slices.ContainsFunc(r.Rooms, s.isNominated) {
			s.restore(r, now)
		}
	}
}

// isNominated finds a record that lags behind its pods: they have since preempted.
func (s *State) isNominated(room *reservation.Room) bool {
	return s.Reservations.Nominated(room.Pod) != ""
}

func (s *State) restore(r *reservation.Reservation, now time.Time) {
	r.Progress = r.Ends.Add(-s.Config.ReservationTimeout.Duration)
	if r.Progress.After(now) {
		r.Progress = now
	}
	s.Reserve(r)
	if r.Owner.Pod == nil {
		s.followGang(r.Owner.Gang, now)
	} else {
		s.retry(r.Owner.Pod)
	}
}

func (s *State) ownerOf(ref v1alpha1.ReservationOwner) (reservation.Owner, bool) {
	if p := s.pods[ref.UID]; p != nil && p.State == workload.Waiting && p.GoesAlone() {
		return reservation.OwnerOfPod(&p.Pod), true
	}
	g := s.Workloads.Gang(gang.Key{API: gang.API(ref.APIGroup), Namespace: ref.Namespace, Name: ref.Name})
	if g == nil || g.Group == nil || g.Group.UID != ref.UID {
		return reservation.Owner{}, false
	}
	return reservation.OwnerOfGang(g), true
}
