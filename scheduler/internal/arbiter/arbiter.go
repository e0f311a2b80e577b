// Package arbiter gives out the room that another scheduler wants too.
//
// Both schedulers see a slot come free at the same moment, and neither sees the
// other's Binding until it is stored. So the other's Bindings are reviewed, and
// booked or refused. Stencil is the quicker, and would then win every slot, so it
// leaves one to a waiting pod that goes first by priority and then age. Where no
// reviews come, it gives way: it leaves the slot to any waiting pod.
package arbiter

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Arbiter is for one goroutine. A nil Arbiter knows of no other scheduler.
type Arbiter struct {
	state  *state.State
	rivals map[*workload.Pod]*rival
	// unsorted are in no group yet. Finding a pod's class is put off until room may be contested.
	unsorted sets.Set[*rival]
	groups   []*group
	byClass  map[*class.Class]*group
	offers   []offer
	usage    cluster.Usage // scratch
}

// rival is a pod that waits for another scheduler.
type rival struct {
	*state.Pod
	// turn is its age, unless swapTurns has given it another rival's.
	turn workload.Age
	// triedAfter is a time before its scheduler chose its node: when it was first seen, or last refused.
	triedAfter time.Time
	// keptOutSince is when it was first refused for a preemptor's sake.
	keptOutSince time.Time
	reviewed     bool
	group        *group
	offers       int
}

// group is the rivals of one class, in the order of their turns.
type group struct {
	class  *class.Class
	rivals []*rival
	// passedOverUntil is set once their scheduler has let room lie that they seem to fit in.
	passedOverUntil time.Time
}

// New returns an Arbiter that gives way until the state is told otherwise.
func New(s *state.State) *Arbiter {
	s.SetGivesWay(true)
	return &Arbiter{state: s, rivals: map[*workload.Pod]*rival{}, unsorted: sets.New[*rival](), byClass: map[*class.Class]*group{}}
}

// Apply takes in what the state has settled. It reports whether that has changed the state again.
func (a *Arbiter) Apply(changes state.Changes, now time.Time) (changed bool) {
	if a == nil {
		return false
	}
	a.expireOffers(now)
	offers := len(a.offers)
	for _, p := range changes.Pods {
		if p.Scheduler == workload.OtherScheduler || len(a.rivals) > 0 {
			a.follow(p, now)
		}
	}
	return len(a.offers) < offers
}

func (a *Arbiter) follow(p *workload.Pod, now time.Time) {
	r, known := a.rivals[p], a.state.Pod(p.Object.UID)
	exists := known != nil && &known.Pod == p
	waits := exists && p.Scheduler == workload.OtherScheduler && known.Placed == nil && !known.Leaving() && len(p.Object.Spec.SchedulingGates) == 0
	switch {
	case waits && r == nil:
		r = &rival{Pod: known, turn: p.Age(), triedAfter: now}
		a.rivals[p] = r
		fallthrough
	case waits && r.group == nil:
		if isServed(p.Object) {
			a.unsorted.Insert(r)
		}
	case !waits && r != nil:
		a.forget(r)
		if node := p.Object.Spec.NodeName; node != "" {
			a.withdrawOffers(r, node)
			a.state.SetGivesWay(a.state.GivesWay || !r.reviewed)
		}
	}
}

// isServed reports whether some scheduler looks after a pod. A tenant can name any scheduler, but cannot write the status.
func isServed(pod *v1.Pod) bool {
	_, tried := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return pod.Spec.SchedulerName == v1.DefaultSchedulerName || tried != nil && tried.Reason != v1.PodReasonSchedulingGated
}

func byTurn(r, other *rival) int { return r.turn.Compare(other.turn) }

func (a *Arbiter) sortIntoGroups(ctx context.Context) {
	for _, r := range slices.SortedFunc(maps.Keys(a.unsorted), byTurn) {
		c := a.state.Classes.Join(ctx, r.Object)
		if a.byClass[c] == nil {
			a.byClass[c] = &group{class: c}
			a.groups = append(a.groups, a.byClass[c])
		}
		r.group = a.byClass[c]
		i, _ := slices.BinarySearchFunc(r.group.rivals, r, byTurn)
		r.group.rivals = slices.Insert(r.group.rivals, i, r)
	}
	clear(a.unsorted)
}

func (a *Arbiter) forget(r *rival) {
	a.withdrawOffers(r, "")
	delete(a.rivals, &r.Pod.Pod)
	a.unsorted.Delete(r)
	g := r.group
	if g == nil {
		return
	}
	a.state.Classes.Leave(g.class, a.state.Clock)
	i, _ := slices.BinarySearchFunc(g.rivals, r, byTurn)
	g.rivals = slices.Delete(g.rivals, i, i+1)
	if len(g.rivals) == 0 {
		delete(a.byClass, g.class)
		a.groups = slices.DeleteFunc(a.groups, func(other *group) bool { return other == g })
	}
}

// usageOn returns a node's usage with the reservations that count. It is valid until the next call.
func (a *Arbiter) usageOn(n *cluster.Node, counts func(*reservation.Reservation) bool) *cluster.Usage {
	a.usage.CopyFrom(&n.Usage)
	for _, nominee := range n.Nominees {
		if counts(a.state.Reservations.Of(nominee)) {
			a.usage.AddNominee(nominee.Request)
		}
	}
	return &a.usage
}
