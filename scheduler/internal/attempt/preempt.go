package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// failure is an attempt whose unit does not fit as things are.
type failure struct {
	*Attempt
	search *placement.Search
	// unaided are the obstacles of the search that supposed nothing gone.
	unaided placement.Obstacles
	// soughtDrain is set once this attempt has looked for room to reserve.
	soughtDrain bool

	// These are the parts of the message, as far as they are known.
	explained  bool
	message    string
	resolvable int
	preemption string
	hopeless   preemption.Failure
	// reclaimsLater is set if only the pause after earlier reclaims keeps the unit from another.
	reclaimsLater bool
}

// preempt reports true if evictions will make room, whether they are new or under way.
func (f *failure) preempt(ctx context.Context) (Outcome, bool) {
	u := f.Unit
	if !u.MayPreempt {
		f.preemption = "not eligible due to preemptionPolicy=Never."
	}
	if f.unaided.Blame > placement.Queue || f.unaided.Blame != placement.Queue && !f.unaided.NodesJudged {
		return Outcome{}, false
	}
	if u.Gang == nil {
		f.explain() // It may pause, which would void a plan.
	}
	if nodes := f.nodesBeingFreed(); nodes != nil {
		f.preemption = cmp.Or(f.preemption, "not eligible due to a terminating pod on the nominated node.")
		return f.awaitVictims(nodes, fmt.Sprintf("the gang's %d pods will fit once the pods that are preempted for it have gone", u.Need)), true
	}
	if !u.MayPreempt {
		return Outcome{}, false
	}
	plan, hopeless := preemption.Preempt(f.search, f.State.Clock.Now())
	if plan == nil || len(plan.Victims) == 0 {
		f.hopeless = hopeless
		f.search.Obstacles.Disturbed = f.search.Obstacles.Disturbed || plan != nil
		return Outcome{}, false
	}
	fromOtherQueues := plan.Reclaims || slices.Contains(plan.Rules, verdict.ByFairShare)
	if fromOtherQueues {
		if earlier := f.State.ReclaimsOf(u); f.began.Before(earlier.Next()) {
			f.hopeless.ChangesAt, f.reclaimsLater = earlier.Next(), true
			return Outcome{}, false
		}
	}
	f.preemption = fmt.Sprintf("found a potential placement for pod on node %s, preempting %d victims", plan.Rooms[0].Node, len(plan.Victims))
	outcome := f.evict(ctx, plan, fmt.Sprintf("the gang's %d pods will fit once %d others are preempted", u.Need, len(plan.Victims)))
	if fromOtherQueues && outcome.Victims != nil {
		f.State.NoteReclaim(u, f.began)
	}
	return outcome, true
}

// evict nominates the unit, and has the victims evicted unless that is under way.
func (f *failure) evict(ctx context.Context, plan *preemption.Plan, forGang string) Outcome {
	nodes, moved := f.nominate(plan)
	first, _ := f.State.Reservations.OfPod(plan.Rooms[0].Pod)
	f.State.SetVictims(first, plan.Victims)
	outcome := f.awaitVictims(slices.Concat(nodes, f.State.NodesToFree(first)), forGang)
	if moved || slices.ContainsFunc(plan.Victims, func(p *cluster.Pod) bool { return !f.State.PodOf(p).Preempted() }) {
		outcome.Evictions = f.evictions(plan)
		f.State.MarkVictims(ctx, plan.Victims)
		outcome.Displaced = f.displace(nodes, first.Guaranteed)
	}
	return outcome
}

func (f *failure) evictions(plan *preemption.Plan) decision.Evictions {
	e := decision.Evictions{For: WorkloadOf(f.State, f.Unit.Members[0]), MaxGrace: f.State.Config.ReservationTimeout.Duration}
	for i, placed := range plan.Victims {
		e.Victims = append(e.Victims, VictimOf(f.State, f.State.PodOf(placed), plan.Rules[i]))
	}
	slices.SortFunc(e.Victims, func(a, b decision.Victim) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	return e
}

// VictimOf describes a placed pod that is about to be marked as a victim.
func VictimOf(s *state.State, p *state.Pod, rule verdict.Rule) decision.Victim {
	return decision.Victim{Pod: p.Object, Of: WorkloadOf(s, &p.Pod), Rule: rule, Pool: s.Quota.Queue(p.Queue()).PoolOn(p.Placed.Node.ID), Again: p.Preempted(), To: p.MovesTo()}
}

// WorkloadOf names a pod's work.
func WorkloadOf(s *state.State, p *workload.Pod) decision.Workload {
	return decision.Workload{Name: s.Workloads.Describe(p), Queue: p.Queue()}
}

// nodesBeingFreed returns the unit's nominated nodes, if they can all still take it
// and a victim has yet to leave one. As in kube-scheduler, it evicts nobody else until then.
func (f *failure) nodesBeingFreed() (nodes []*cluster.Node) {
	members := 0
	for _, r := range f.State.Reservations.OfUnit(f.Unit) {
		if r.Kind != reservation.Nomination && (r.Kind != reservation.MinResources || len(f.Unit.MinResources) == 0) {
			continue
		}
		nodes = append(nodes, f.State.NodesToFree(r)...)
		if r.Kind == reservation.Nomination {
			members++
		}
	}
	if members > 0 && f.unaided.Blame == placement.Queue {
		nodes = append(nodes, f.State.NodesOfMovesUnder(f.Unit.Queue)...)
	}
	hasVictims := func(n *cluster.Node) bool { return f.State.HasVictimsOf(f.Unit, n) }
	if members < f.Unit.Need || !slices.ContainsFunc(nodes, hasVictims) || !f.search.ReservedNodesResolvable() {
		return nil
	}
	return nodes
}

// nominate holds the rooms of a plan in place of the unit's own, and reports whether any member has another node.
func (f *failure) nominate(plan *preemption.Plan) (nodes []*cluster.Node, moved bool) {
	book := f.State.Reservations
	var remainder []*reservation.Room
	kept := sets.New[*reservation.Reservation]()
	for _, room := range plan.Rooms {
		if room.Pod == nil {
			remainder = append(remainder, room)
			continue
		}
		moved = moved || book.Nominated(room.Pod) != room.Node
		overridden := f.search.Claimant.Overrides(f.State.Cluster.Node(room.Node))
		f.State.Nominate(reservation.Nomination, room.Pod, room.Node)
		r, held := book.OfPod(room.Pod)
		kept.Insert(r)
		r.KeepsDevices, r.Overrides = r.KeepsDevices || plan.FreesDevices, overridden
		nodes = append(nodes, held.Slot())
	}
	if held := f.holdRemainder(remainder); held != nil {
		kept.Insert(held)
		nodes = append(nodes, f.State.NodesToFree(held)...)
	}
	f.releaseOwnBut(kept)
	for _, r := range book.OfUnit(f.Unit) {
		if plan.Reclaims && kept.Has(r) {
			f.State.SetReclaimed(r, true)
		}
	}
	return nodes, moved
}

// displace ends the nominations on some nodes that the unit does not have to heed. Their pods look again.
// It goes by the guarantee that secures the unit's own nomination. Two that only partly had one would displace each other for ever.
func (f *failure) displace(nodes []*cluster.Node, secured quota.Cover) (displaced []*workload.Pod) {
	book := f.State.Reservations
	claimant := book.Claimant(f.Unit, time.Time{}, secured)
	for _, n := range nodes {
		heeded := claimant.Heeds(nil, n)
		for _, nominee := range slices.Clone(n.Nominees) {
			if r := book.Of(nominee); r.Kind == reservation.Nomination && !claimant.Owns(r) && !slices.Contains(heeded, nominee) {
				f.State.Release(r)
				displaced = append(displaced, r.Owner.Pod)
			}
		}
	}
	return displaced
}

func (f *failure) awaitVictims(nodes []*cluster.Node, forGang string) Outcome {
	reason, message := f.reason(), forGang
	if f.Unit.Gang == nil {
		message = f.fullMessage()
	}
	// What it has to wait for is what it lacks now, and not what it would lack after the evictions.
	obstacles := f.search.Obstacles
	obstacles.Lack, obstacles.NodesJudged = f.unaided.Lack, true
	f.search.Refresh()
	refused := refusal.Of(f.search, &obstacles, reason, message)
	refused.AwaitsVictims(nodes)
	return Outcome{Refusal: refused, Path: f.unaided.Path, Inconclusive: f.unaided.Disturbed}
}
