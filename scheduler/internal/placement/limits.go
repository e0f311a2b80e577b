package placement

import (
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Queue returns the account of the unit's queue.
func (s *Search) Queue() *quota.Account { return s.State.Quota.Queue(s.Unit.Queue) }

func (s *Search) namespace() *quota.Account { return s.State.Quota.Namespace(s.Unit.Namespace()) }

// LeastDemand is what any choice of members needs of the queue.
func (s *Search) LeastDemand() resources.Demand { return s.least }

// MostDemand is LeastDemand for members that get the cluster's largest cards.
func (s *Search) MostDemand() resources.Demand {
	return s.Unit.LeastDemand(func(c *class.Class) resources.Demand { return s.State.Cluster.MostDemand(c.Request) })
}

// Credit takes the unit's own reservations off its queue, since the unit may use all of them.
func (s *Search) Credit() resources.Amounts { return s.Replaced(nil) }

// Replaced is the part of Credit that goes once the unit is placed with a demand. The
// later members of a gang take only their own part of its minResources, and the rest stays.
func (s *Search) Replaced(demand resources.Demand) (credit resources.Amounts) {
	for _, r := range s.Own {
		if credit == nil {
			credit = resources.Amounts{}
		}
		for _, held := range s.State.Charged(r) {
			if demand != nil && r.Kind == reservation.MinResources && len(s.Unit.MinResources) == 0 {
				held.Amount = min(held.Amount, demand.Of(held.Name))
			}
			credit.Add(resources.Demand{held}, -1)
		}
	}
	return credit
}

// Guaranteed reports whether the unit is within its queue's guarantee.
func (s *Search) Guaranteed() bool { return s.Queue().Guarantees(s.least, s.Replaced(s.least)) }

// Entitlement returns the right of the unit's queue to reclaim for a demand of the unit, or nil.
func (s *Search) Entitlement(demand resources.Demand) *quota.Entitlement {
	return s.Queue().Entitlement(demand, s.Replaced(demand))
}

// Shortage returns how much a node lacks for a demand, beside the reservations that the unit heeds.
// Shared GPUs may be free in sum and yet on no one card, so all that is asked of them counts as lacking.
func (s *Search) Shortage(n *cluster.Node, demand resources.Demand) resources.Amounts {
	usage := s.heededUsage(n)
	short := resources.Amounts{}
	for _, wanted := range demand {
		// A node that does not list a resource may have it as DRA devices, for which nobody is evicted.
		if have := usage.Of(wanted.Name); have.Allocatable > 0 && have.Lacks(wanted.Amount) {
			short[wanted.Name] = wanted.Amount - (have.Allocatable - have.Requested)
		}
	}
	if usage.Cards.Layout != nil && demand.Of(resources.GPUs) > 0 {
		short[resources.GPUs], short[resources.GPUMemory], short[resources.GPUCores] = math.MaxInt64, math.MaxInt64, math.MaxInt64
	}
	return short
}

// heededUsage returns a copy of a node's usage, with the reservations that the unit heeds.
func (s *Search) heededUsage(n *cluster.Node) (usage cluster.Usage) {
	usage.CopyFrom(&n.Usage)
	for _, p := range s.view.Claimant.Heeds(nil, n) {
		usage.AddNominee(p.Request)
	}
	return usage
}

// QueueChange is what the try in hand would change in the unit's queue, if that has a limit.
func (s *Search) QueueChange() resources.Amounts { return s.queueChange }

func (s *Search) queueAllows(demand resources.Demand) bool {
	return s.Queue().Allows(demand, s.queueChange)
}

func (s *Search) inOwnQueue(placed *cluster.Pod) bool {
	p := s.State.PodOf(placed)
	return p != nil && p.Scheduler == workload.ThisInstance && p.Queue() == s.Unit.Queue
}

func (s *Search) resetChanges() {
	if s.Queue().Limited() {
		s.queueChange = resources.Amounts{}
		s.queueChange.Add(s.Credit().Demand(), 1)
	}
	if s.namespace() != nil {
		s.namespaceChange = resources.Amounts{}
	}
}

func (s *Search) book(demand resources.Demand, sign int64) {
	for _, change := range []resources.Amounts{s.queueChange, s.namespaceChange} {
		if change != nil {
			change.Add(demand, sign)
		}
	}
}

// limitsAllowUnit rules a unit out before any node is looked at.
func (s *Search) limitsAllowUnit() bool {
	if namespace := s.namespace(); !namespace.Allows(s.least, nil) {
		s.Obstacles.blame(Namespace, namespace.WhyNamespaceIsFull(s.least))
		return false
	}
	// Once pods have been evicted for the unit, it would only do harm to hold it back.
	if s.Unit.Unpreemptible && !slices.ContainsFunc(s.Own, func(r *reservation.Reservation) bool { return r.Kind.Nominates() }) {
		if why := s.Queue().WhyUnpreemptibleMayNot(s.Unit.UnpreemptiblePart(s.least), s.Credit()); why != "" {
			s.Obstacles.blame(Borrowing, why)
			return false
		}
	}
	if queue := s.Queue(); queue.Limited() && !queue.Allows(s.least, s.Credit()) {
		s.Obstacles.blame(Queue, queue.WhyQueueIsFull(s.least, s.Credit()))
		return false
	}
	return true
}

// namespaceBudget is what a pod may take of shared GPUs under its namespace's quota.
func (s *Search) namespaceBudget() cards.Budget { return budgetOf(s.namespace(), s.namespaceChange) }

// budget is what a pod may take of shared GPUs, after a change to its queue. What
// a percentage comes to depends on the card, so this is judged node by node.
func (s *Search) budget(queueChange resources.Amounts) cards.Budget {
	a, b := s.namespaceBudget(), budgetOf(s.Queue(), queueChange)
	return cards.Budget{Memory: min(a.Memory, b.Memory), Cores: min(a.Cores, b.Cores)}
}

func budgetOf(a *quota.Account, change resources.Amounts) cards.Budget {
	return cards.Budget{Memory: a.Room(resources.GPUMemory, change), Cores: a.Room(resources.GPUCores, change)}
}

func (s *Search) isBudgeted(m *member) bool {
	return m.class.Request.GPUs != nil && s.budget(s.queueChange) != cards.Unlimited
}

// blameBudget notes whether it is the namespace or the queue that keeps a member off a node with room.
func (s *Search) blameBudget(m *member, n *cluster.Node) {
	r := s.ranking(m.class)
	if !n.Exists() {
		return
	}
	trial := r.Try(n)
	if given := trial.Assign(s.namespaceBudget()); given != nil {
		m.overQueue = holding(m.class, given).Demand
	} else {
		m.overNamespace = holding(m.class, trial.Assign(cards.Unlimited)).Demand
	}
}

func holding(c *class.Class, given hami.Assignment) *cluster.Request {
	if given == nil {
		return c.Request
	}
	return c.Request.Holding(cards.Holding{Charges: c.Request.GPUs.Charges(given)})
}
