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
func (s *Search) Queue() *quota.Account { return s.queue }

func (s *Search) namespace() *quota.Account { return s.State.Quota.Namespace(s.Unit.Namespace()) }

// Credit takes the unit's own reservations off its queue, since the unit may use all of them.
func (s *Search) Credit() quota.Change { return s.Replaced(nil) }

// Replaced is the part of Credit that goes once the unit is placed with a demand. The
// later members of a gang take only their own part of its minResources, and the rest stays.
func (s *Search) Replaced(demand resources.Demand) (credit quota.Change) {
	for _, r := range s.Own {
		for _, held := range s.State.Charged(r) {
			if demand != nil && r.Kind == reservation.MinResources && len(s.Unit.MinResources) == 0 {
				held.Amount = min(held.Amount, demand.Of(held.Name.Base()))
			}
			credit.Add(resources.Demand{held}, -1)
		}
	}
	return credit
}

// Guaranteed says where the unit is within a guarantee.
func (s *Search) Guaranteed() quota.Cover { return s.queue.Cover(s.least, s.Replaced(s.least)) }

// Entitlement returns the right of the unit's queue to reclaim for a demand of the unit that has no nodes yet, or nil.
func (s *Search) Entitlement(demand resources.Demand) *quota.Entitlement {
	replaced := s.Replaced(demand)
	return s.queue.Entitlement(s.queue.InPools(demand, replaced), s.inConfines(demand), replaced)
}

// EntitlementOf is Entitlement for the Charge of a plan.
func (s *Search) EntitlementOf(charge resources.Demand) *quota.Entitlement {
	return s.queue.Entitlement(charge, charge, s.Replaced(charge))
}

// Shortage returns how much a node lacks for a charge, beside the reservations that the unit heeds, as queues name it.
// Shared GPUs may be free in sum and yet on no one card, so all that is asked of them counts as lacking.
func (s *Search) Shortage(n *cluster.Node, charge resources.Demand) resources.Amounts {
	usage, devices := s.heededUsage(n), s.freeDevices(n)
	short := resources.Amounts{}
	for _, wanted := range charge {
		if have := usage.Of(wanted.Name); have.Allocatable > 0 && have.Lacks(wanted.Amount) {
			short[wanted.Name] = wanted.Amount - (have.Allocatable - have.Requested)
		} else if free, offered := devices[wanted.Name]; offered && wanted.Amount > free {
			short[wanted.Name] = wanted.Amount - free
		}
	}
	if usage.Cards.Layout != nil && charge.Of(resources.GPUs) > 0 {
		short[resources.Cards], short[resources.GPUMemory], short[resources.GPUCores] = math.MaxInt64, math.MaxInt64, math.MaxInt64
	} else if gpus := short[resources.GPUs]; gpus > 0 {
		short[resources.Cards] = resources.AddTimes(0, resources.WholeCard, int(gpus))
	}
	delete(short, resources.GPUs)
	for _, wanted := range charge {
		if lacking := short[wanted.Name.Base()]; lacking > 0 {
			short[wanted.Name] = lacking
		}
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

// QueueChange is what the try in hand would change in the unit's queue and those above it, if it has a limit or pools.
func (s *Search) QueueChange() quota.Change { return s.queueChange }

func (s *Search) queueAllows(demand resources.Demand) bool {
	return s.queue.Allows(demand, s.queueChange)
}

// keepsChange reports whether anything reads queueChange.
func (s *Search) keepsChange() bool { return len(s.pools) > 0 || s.queue.Limited() }

// AddPod adds what a placed pod holds to a change of the unit's queue, or with -1 takes it off.
func (s *Search) AddPod(change *quota.Change, placed *cluster.Pod, sign int64) {
	if p := s.State.PodOf(placed); p != nil && p.Scheduler == workload.ThisInstance {
		change.AddIn(s.queue, s.State.Quota.Queue(p.Queue()), s.State.Freed(p), sign)
	}
}

func (s *Search) resetChanges() {
	s.queueChange, s.namespaceChange = s.queueChange[:0], nil
	if len(s.Own) > 0 {
		s.queueChange = append(s.queueChange, s.Credit()...)
	}
	s.taken = append(s.taken[:0], s.queueChange...)
}

func (s *Search) book(charge resources.Demand, sign int64) {
	if s.keepsChange() {
		s.queueChange.Add(charge, sign)
	}
	if s.Unit.Unpreemptible {
		s.taken.Add(charge, sign)
	}
	if s.namespace() != nil {
		s.namespaceChange.Add(charge, sign)
	}
}

// mayNotBorrow reports whether a member has to keep off other queues' guarantees.
// Once pods have been evicted for the unit, it would only do harm to hold it back.
func (s *Search) mayNotBorrow(m *member) bool {
	return (m == nil || m.pod.Unpreemptible) && !slices.ContainsFunc(s.Own, func(r *reservation.Reservation) bool { return r.Kind.Nominates() })
}

// limitsAllowUnit rules a unit out before any node is looked at.
func (s *Search) limitsAllowUnit() bool {
	if namespace := s.namespace(); !namespace.Allows(s.least, nil) {
		s.Obstacles.blame(Namespace, namespace.WhyNamespaceIsFull(s.least, nil))
		return false
	}
	if s.Unit.Unpreemptible && s.mayNotBorrow(nil) {
		if why := s.queue.WhyUnpreemptibleMayNot(s.UnpreemptiblePart(), s.Credit()); why != "" {
			s.Obstacles.blame(Borrowing, why)
			s.noteDearClaims()
			return false
		}
	}
	if s.queue.Limited() && !s.queue.Allows(s.least, s.Credit()) {
		s.Obstacles.blame(Queue, s.queue.WhyQueueIsFull(s.least, s.Credit()))
		s.noteDearClaims()
		return false
	}
	return true
}

// namespaceBudget is what a pod may take of shared GPUs under its namespace's quota.
func (s *Search) namespaceBudget() cards.Budget { return budgetOf(s.namespace(), s.namespaceChange) }

// budget is what a pod may take of shared GPUs, after a change to its queue. What
// a percentage comes to depends on the card, so this is judged node by node.
func (s *Search) budget(queueChange quota.Change) cards.Budget {
	a, b := s.namespaceBudget(), budgetOf(s.queue, queueChange)
	return cards.Budget{Memory: min(a.Memory, b.Memory), Cores: min(a.Cores, b.Cores)}
}

func budgetOf(a *quota.Account, change quota.Change) cards.Budget {
	return cards.Budget{Memory: a.Room(resources.GPUMemory, change), Cores: a.Room(resources.GPUCores, change)}
}

// isBudgeted reports whether it may depend on a node's cards whether the member's accounts allow it.
func (s *Search) isBudgeted(m *member) bool {
	gpus := m.class.Request.GPUs
	return gpus != nil && s.State.Cluster.SharesGPUs() &&
		(s.queue.Limited() && (gpus.NeedsCards() || len(s.pools) > 0) || s.budget(s.queueChange) != cards.Unlimited)
}

// blameBudget notes whether it is the namespace or the queue that keeps a member off a node with room.
func (s *Search) blameBudget(m *member, n *cluster.Node) {
	r := s.ranking(m.class)
	if !n.Exists() {
		return
	}
	trial := r.Try(n)
	if given := trial.Assign(s.namespaceBudget()); given != nil || trial.Affords(s.namespaceBudget()) {
		m.overQueue = s.State.Quota.ChargeOn(n.ID, s.holdsOn(m, s.State.Holds(holding(m.class, n, given), n)))
	} else {
		m.overNamespace = holding(m.class, n, trial.Assign(cards.Unlimited)).Demand
	}
}

func holding(c *class.Class, n *cluster.Node, given hami.Assignment) *cluster.Request {
	if given == nil {
		return c.Request
	}
	return c.Request.Holding(n.Usage.Cards.Layout.Holding(c.Request.GPUs.Charges(given)))
}
