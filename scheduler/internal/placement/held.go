package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
)

// leavesHeldQuota reports whether the plan in hand leaves the starving units that it has to heed their quota.
func (s *Search) leavesHeldQuota() bool {
	if s.queue == nil || !s.queue.Capped() || !s.State.Reservations.HasStarving() {
		return true
	}
	claimant, _ := s.view.Claimant.(reservation.Claimant)
	deprived := s.deprived(claimant)
	if len(deprived) > 0 {
		o := &s.Obstacles
		o.Blame, o.Message, o.Limits = HeldQuota, "the quota that it needs is reserved for "+deprived[0].Describe(), true
	}
	return len(deprived) == 0
}

// deprived returns the starving units that would lack quota beside the plan in hand, when the pods that they wait for have ended.
func (s *Search) deprived(c reservation.Claimant) (deprived []*reservation.Reservation) {
	holders := s.holdersOfQuota(c)
	if len(holders) == 0 {
		return nil
	}
	charge, change := s.Charge(), s.Credit()
	for _, p := range s.tx.Removed {
		s.AddPod(&change, p, -1)
	}
	// Mostly there is enough without a look at the pods that will end.
	worst := slices.Clone(change)
	for _, r := range holders {
		s.addHeld(&worst, r)
	}
	if s.queue.Allows(charge, worst) {
		return nil
	}
	gone := sets.New(s.tx.Removed...)
	for _, r := range holders {
		s.addHeld(&change, r)
		for _, p := range slices.Concat(r.Blockers, r.Backfilled) {
			if !gone.Has(p) {
				gone.Insert(p)
				s.AddPod(&change, p, -1)
			}
		}
		if !s.queue.Allows(charge, change) {
			deprived = append(deprived, r)
		}
	}
	return deprived
}

func (s *Search) addHeld(change *quota.Change, r *reservation.Reservation) {
	change.AddIn(s.queue, s.State.Quota.Queue(r.Owner.Queue), r.Charge, 1)
}

// holdersOfQuota returns the reservations that share a cap with the unit and go before it, in the order of their starts.
func (s *Search) holdersOfQuota(c reservation.Claimant) (holders []*reservation.Reservation) {
	if s.queue == nil || !s.queue.Capped() || slices.ContainsFunc(s.Own, func(r *reservation.Reservation) bool { return r.Kind != reservation.Starvation }) {
		return nil // Room that is promised to the unit has been charged already.
	}
	for r := range s.State.Reservations.Starving() {
		if s.queue.SharesCap(s.State.Quota.Queue(r.Owner.Queue)) && r.Blocks(c) {
			holders = append(holders, r)
		}
	}
	slices.SortStableFunc(holders, func(a, b *reservation.Reservation) int {
		return cmp.Or(cmp.Compare(rank(a.Start.Open), rank(b.Start.Open)), a.Start.At.Compare(b.Start.At))
	})
	return holders
}

// Heeded returns the reservations that the unit has to heed on the nodes of the plan in hand, and those whose quota that plan would take.
func (s *Search) Heeded() (heeded []*reservation.Reservation) {
	nodes := make([]*cluster.Node, 0, len(s.tx.Assignments))
	for _, a := range s.tx.Assignments {
		nodes = append(nodes, a.Node)
	}
	for _, room := range s.remainder {
		nodes = append(nodes, s.State.Cluster.Node(room.Node))
	}
	for _, n := range nodes {
		for _, nominee := range s.Claimant.Heeds(nil, n) {
			if r := s.State.Reservations.Of(nominee); !slices.Contains(heeded, r) {
				heeded = append(heeded, r)
			}
		}
	}
	for _, r := range s.deprived(s.Claimant) {
		if !slices.Contains(heeded, r) {
			heeded = append(heeded, r)
		}
	}
	return heeded
}

// IdlesPastCap reports whether the room of the plan in hand, held while it drains, could take the unit's queue past a cap.
// It does not if the queue's own pods on those nodes give up as much as the unit lacks.
func (s *Search) IdlesPastCap() bool {
	if !s.queue.Limited() {
		return false
	}
	change, nodes := s.Credit(), s.ChargesByNode()
	for _, p := range s.tx.Removed {
		if nodes[p.Node] != nil {
			s.AddPod(&change, p, -1)
		}
	}
	return !s.queue.Allows(s.Charge(), change)
}
