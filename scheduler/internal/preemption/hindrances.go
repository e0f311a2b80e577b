package preemption

import (
	"fmt"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// restartTime is what a move costs a pod beside its grace period and the work that it loses.
const restartTime = time.Minute

// Hindrances says why pods are not moved for a unit.
type Hindrances struct {
	state *state.State
	unit  *workload.Unit
	now   time.Time
}

// NewHindrances returns those for a search's unit.
func NewHindrances(s *placement.Search, now time.Time) Hindrances {
	return Hindrances{s.State, s.Unit, now}
}

// Of returns the hindrance to each of some moves that are made together. It is empty where there is none.
func (h Hindrances) Of(moves []placement.Move) (all []string) {
	spent := &spending{}
	for i, m := range moves {
		all = append(all, h.of(h.state.PodOf(m.Pod), moves[:i], spent))
	}
	return all
}

func (h Hindrances) of(p *state.Pod, earlier []placement.Move, spent *spending) string {
	switch queue := h.state.Quota.Queue(p.Queue()); {
	case p.Scheduler != workload.ThisInstance:
		return "it is another scheduler's"
	case !h.state.Defragments(p.Queue()):
		return "its queue does not have defragment"
	case p.Unpreemptible, p.Critical, !p.Evictable(), asksToStay(p.Object):
		return "it must not be evicted"
	case p.Queue() == h.unit.Queue && p.Priority() > h.unit.Priority:
		return "it has a higher priority"
	case p.Gang != nil && !p.Gang.OfLoners():
		return "it is a member of a gang"
	case !h.state.Workloads.Replaced(p.Object, h.siblingsMoved(p, earlier)):
		return "no controller would make it again as it is"
	case h.state.OverQuota(p.Object.Namespace):
		return "its namespace is over a ResourceQuota"
	case h.now.Sub(p.RunsSince()) < queue.MinRuntime:
		return "it has yet to run for its queue's minRuntime"
	}
	return h.budgetAgainst(p, spent)
}

// asksToStay reads the annotations that keep autoscalers from moving a pod.
func asksToStay(pod *v1.Pod) bool {
	return pod.Annotations["karpenter.sh/do-not-disrupt"] == "true" || pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
}

func (h Hindrances) budgetAgainst(p *state.Pod, spent *spending) string {
	if h.state.Budgets.Empty() {
		return ""
	}
	for _, budget := range h.state.Budgets.Selecting(p.Object) {
		if spent.add(budget) > budget.Allowed(h.now) {
			return fmt.Sprintf("PodDisruptionBudget %s allows no more evictions", budget.Name)
		}
	}
	return ""
}

// siblingsMoved counts the pods of the same controller among some moves, and among those that are under way.
func (h Hindrances) siblingsMoved(p *state.Pod, moves []placement.Move) int {
	count := h.state.DestinationsBeside(p.Object)
	for _, m := range moves {
		if workload.Siblings(m.Like, p.Object) {
			count++
		}
	}
	return count
}

// BeatsWaiting reports whether moves would cost fewer GPU hours than the unit would lose in a wait.
func BeatsWaiting(s *placement.Search, moves []placement.Move, wait time.Duration, now time.Time) bool {
	var lost float64
	var delay time.Duration
	for _, m := range moves {
		p := s.State.PodOf(m.Pod)
		grace := min(workload.GraceOf(p.Object), s.State.Config.ReservationTimeout.Duration)
		setback := grace + restartTime
		if !s.State.EndOf(p).Never { // A service has no progress to lose.
			setback += now.Sub(p.RunsSince())
		}
		lost, delay = lost+float64(gpusOf(m.Pod))*setback.Seconds(), max(delay, grace)
	}
	return lost < float64(placement.GPUsOf(s.LeastDemand()))*(wait-delay).Seconds()
}

// ExpectedWait returns how long a unit would wait if nothing were moved. A pod with no expected end counts for
// as long as the unit has waited already, and at least for the timeout of a reservation.
func ExpectedWait(s *placement.Search, waited time.Duration, now time.Time) (wait time.Duration) {
	blockers := InTheWay(s, now)
	for _, placed := range blockers {
		switch end := s.State.EndOf(s.State.PodOf(placed)); {
		case end.Never:
			return math.MaxInt64
		case end.Expected.IsZero():
			wait = max(wait, waited, s.State.Config.ReservationTimeout.Duration)
		default:
			wait = max(wait, end.Expected.Sub(now))
		}
	}
	return wait
}
