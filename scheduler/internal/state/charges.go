package state

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// demandOf returns all that a pod counts for on its node, or nil if it has none.
func (s *State) demandOf(p *Pod) resources.Demand {
	if s.followClaims(p); p.Placed == nil {
		return nil
	}
	return s.demandWith(p, func(users []*Pod) bool { return users[0] == p })
}

// demandWith takes in the claims whose users in the pod's queue pass a test.
func (s *State) demandWith(p *Pod, counts func(users []*Pod) bool) resources.Demand {
	demand := s.Holds(p.Placed.Request, p.Placed.Node)
	if p.use != nil {
		for _, claim := range p.use.claims {
			if counts(s.claimUsers[claim][p.use.queue]) {
				demand = demand.Plus(s.OfClaim(claim))
			}
		}
	}
	return s.Quota.ChargeOn(p.Placed.Node.ID, demand)
}

// Holds returns what a request that has been given its cards counts for on a node, but for pools and claims.
func (s *State) Holds(r *cluster.Request, n *cluster.Node) resources.Demand {
	return s.withDevices(r.Demand, n)
}

// Least is Holds for a request that has yet to get its cards: the least that it would count for on a node, or with nil on any.
func (s *State) Least(r *cluster.Request, n *cluster.Node) resources.Demand {
	return s.withDevices(s.Cluster.LeastDemand(r, n), n)
}

// LeastOfAmounts is Least for pods that are yet to come.
func (s *State) LeastOfAmounts(amounts resources.Amounts, n *cluster.Node) resources.Demand {
	least := s.withDevices(s.Cluster.WithShare(amounts, n), n).Times(1)
	for name, amount := range amounts {
		// They may give the same devices under both of their names.
		least[name] = amount
		if class, counted := deviceclass.Of(name.Value()); counted {
			for _, s := range s.Devices.Beside(class, resources.Scalar{Name: name, Amount: amount}) {
				least[s.Name] = max(least[s.Name], s.Amount)
			}
		}
	}
	return least.Demand()
}

// ChargeOfRoom returns what room on a node counts for. Claims that are in seen do not, and the others are added to it.
func (s *State) ChargeOfRoom(room *reservation.Room, n *cluster.Node, seen sets.Set[types.NamespacedName]) resources.Demand {
	if room.Pod == nil {
		return s.Quota.ChargeOn(n.ID, s.LeastOfAmounts(room.Amounts, n))
	}
	demand := s.Least(room.Request(), n)
	for claim := range s.ClaimsToCharge(room.Pod) {
		if !seen.Has(claim) {
			seen.Insert(claim)
			demand = demand.Plus(s.OfClaim(claim))
		}
	}
	return s.Quota.ChargeOn(n.ID, demand)
}

// chargeOf adds up the rooms of an active reservation.
func (s *State) chargeOf(r *reservation.Reservation) resources.Demand {
	sum, seen := resources.Amounts{}, sets.New[types.NamespacedName]()
	for _, room := range r.Rooms {
		sum.Add(s.ChargeOfRoom(room, room.Slot(), seen), 1)
	}
	return sum.Demand()
}

// recharge follows a change to what a pod's request counts for.
func (s *State) recharge(p *Pod) {
	s.Workloads.SetState(&p.Pod, p.State, s.demandOf(p))
	s.charge(p)
}

func (s *State) rechargeOn(n *cluster.Node) {
	for _, placed := range n.Pods {
		s.recharge(s.PodOf(placed))
	}
	for _, nominee := range n.Nominees {
		s.chargeReservation(s.Reservations.Of(nominee))
	}
}

func (s *State) rechargeAll() {
	for _, n := range s.Cluster.Slots() {
		s.rechargeOn(n)
	}
}

func (s *State) charge(p *Pod) {
	if p.use != nil && (p.Placed == nil || p.use.queue != p.Queue()) {
		s.Workloads.SetState(&p.Pod, p.State, s.demandOf(p))
	}
	var charge quota.Charge
	if p.Placed != nil {
		s.Cluster.HoldDeviceGPUs(p.Placed, s.Devices.GPUsIn(p.Demand))
		charge = quota.Charge{Queue: p.Queue(), Namespace: p.Object.Namespace, Demand: p.Demand, Priority: p.Priority(), Unpreemptible: p.Unpreemptible}
		charge.InOffer = (charge.Queue == "" || p.Scheduler == workload.OtherInstance) && s.Quota.InService(p.Placed.Node.ID)
		switch {
		case p.Scheduler == workload.OtherInstance:
			charge.State = quota.OtherInstance
		case p.Leaving():
			charge.State = quota.Leaving
		}
	} else if p.State == workload.Waiting && s.Quota.Nested() && s.Quota.Queue(p.Queue()).Inner() {
		charge = quota.Charge{Queue: p.Queue(), State: quota.Misplaced}
	}
	// A pod that changes its queue while it runs may be another's to preempt now.
	moved := p.charge.Demand != nil && charge.Demand != nil && p.charge.Queue != charge.Queue
	s.changes.Victims = s.changes.Victims || moved && !p.since.IsZero()
	s.Quota.Replace(p.charge, charge)
	p.charge = charge
	s.tiers.reseat(p)
}

// chargeReservation leaves out room that is only draining, since it may take long to come.
func (s *State) chargeReservation(r *reservation.Reservation) {
	var charge quota.Charge
	if r.Active() && !r.Kind.Foreign() {
		r.Charge = s.chargeOf(r)
	}
	if r.Active() && !r.Kind.Foreign() && r.Kind != reservation.Starvation {
		charge = quota.Charge{Queue: r.Owner.Queue, Demand: r.Charge, Priority: r.Owner.Priority, Unpreemptible: r.Owner.Unpreemptible, State: quota.Reserved}
	}
	s.Quota.Replace(s.charges[r], charge)
	if charge.Demand == nil {
		delete(s.charges, r)
	} else {
		s.charges[r] = charge
	}
}

// Charged returns what a reservation has been charged to its queue.
func (s *State) Charged(r *reservation.Reservation) resources.Demand { return s.charges[r].Demand }
