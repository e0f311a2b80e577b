// Package attempt decides about one unit: it is barred, or is placed, or backfills,
// or preempts, or has pods moved, or waits and perhaps reserves. An attempt runs for a slice of time at most, and
// then gives way and resumes. It changes the state only in its last step.
package attempt

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/arbiter"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Env is what all attempts share.
type Env struct {
	placement.Placer
	// Arbiter is nil where no other scheduler runs.
	Arbiter *arbiter.Arbiter
	// Async is nil where there is no API server.
	Async Async
	// HasTurn, if set, says whether pods may be placed now in a queue that has a cap. If not, State.TurnCame must follow.
	HasTurn func(queue string) bool
	// Slice is how long an attempt runs before it gives way. With 0 it never does, and dear retries are not paced.
	Slice time.Duration

	binds []decision.Bind // the last outcome's
}

// Async is the calls that an attempt starts and does not wait for.
type Async interface {
	// ConfirmGroup reads a gang's minimum, and has State.GroupConfirmed called.
	ConfirmGroup(ctx context.Context, key gang.Key, workload *gang.Workload)
	// ReleaseDevices calls Release on the claims of a pod that fits nowhere.
	ReleaseDevices(ctx context.Context, claims *upstream.Claims)
	// Offload runs a namespace's task on another goroutine, and then done on the loop.
	Offload(ctx context.Context, namespace string, task func(context.Context), done func(took time.Duration))
}

// History is what an attempt hands on to the next one for its unit.
type History struct {
	// Reason and Message are the last refusal's, if all of the pods have been told it.
	Reason, Message string
	// WaitingSince is when the unit was first found to lack room.
	WaitingSince time.Time

	// The search for room to reserve is dear, so it is repeated only at nextDrain, or once another reservation has ended.
	nextDrain        time.Time
	starvationsEnded int
	// upsets are those that the unit's reservation had at its last review.
	upsets int
	// nextMoves is as nextDrain, for the search for moves.
	nextMoves time.Time
}

// Outcome is what came of an attempt. One of Binds, Refusal and Err is set.
type Outcome struct {
	Binds   []decision.Bind
	Refusal *refusal.Refusal
	Err     error
	// Path is how the nodes were judged for a Refusal or an Err.
	Path decision.Path

	// The rest goes with a Refusal. The Evictions are for the unit, and the Displaced have lost their nominations to it.
	decision.Evictions
	Displaced  []*workload.Pod
	Provisions []decision.Provision
	// Inconclusive is set if the attempt should be repeated, whatever else changes.
	Inconclusive bool
	History      History
}

// Attempt is one try at a unit.
type Attempt struct {
	*Env
	Unit    *workload.Unit
	history History
	began   time.Time
	outcome Outcome
	pace
}

// New returns an attempt that has not begun.
func (env *Env) New(u *workload.Unit, h History) Attempt {
	return Attempt{Env: env, Unit: u, history: h, pace: pace{env: env}}
}

func (a *Attempt) decide(ctx context.Context) Outcome {
	if refused := a.gate(ctx); refused != nil {
		return Outcome{Refusal: refused, History: a.history}
	}
	s := a.Search(ctx, a.Unit, a.starvingSince(), a.began, &a.pace)
	defer s.End()
	if plan := s.Find(placement.Approach{}); plan != nil {
		return a.start(ctx, s, plan)
	}
	if err := s.Obstacles.Err; err != nil {
		a.releaseOwn()
		return Outcome{Err: err, Path: s.Obstacles.Path}
	}
	f := failure{Attempt: a, search: s, unaided: s.Obstacles}
	if outcome, backfills := f.backfill(ctx); backfills {
		return outcome
	}
	if outcome, preempts := f.preempt(ctx); preempts {
		return outcome
	}
	if outcome, moves := f.defragment(ctx); moves {
		return outcome
	}
	return f.wait(ctx)
}

// start carries out a plan that needs no eviction.
func (a *Attempt) start(ctx context.Context, s *placement.Search, plan *placement.Plan) Outcome {
	if contests := a.Arbiter.Contests(ctx, a.Unit, plan.Assignments, a.began); contests != nil {
		s.Close()
		a.Arbiter.Yield(contests, a.State.Clock.Now())
		again := a.barred("", "")
		again.WakeAt = a.began
		return Outcome{Refusal: again, History: a.history}
	}
	if len(plan.Provision) > 0 {
		return a.provision(ctx, plan)
	}
	plan.Commit(ctx)
	if len(a.Unit.MinResources) > 0 {
		a.State.Release(a.State.Reservations.OfGang(a.Unit.Gang))
	}
	a.releaseOwn()
	a.holdRemainder(plan.Remainder)
	clear(a.binds)
	a.binds = a.binds[:0]
	for i, p := range plan.Assignments {
		a.binds = append(a.binds, decision.Bind{
			Pod: p.Pod.Object, Node: p.Node.Name, Path: plan.Path(i), Claims: p.Claims, Cards: p.Cards, ChargedQueue: p.Pod.ChargedQueue(),
			Queue: a.Unit.Queue, Pool: s.Queue().PoolOn(p.Node.ID),
		})
	}
	return Outcome{Binds: a.binds}
}

// provision has some members' claims made, and holds the gang's room
// meanwhile. The next attempt then judges every member in full, so all bind or none.
func (a *Attempt) provision(ctx context.Context, plan *placement.Plan) Outcome {
	plan.Suspend()
	plan.HandOverClaims()
	a.releaseOwn()
	outcome := Outcome{Refusal: a.provisioning(), Path: decision.Ranked, History: a.history}
	for i, p := range plan.Assignments {
		a.State.Nominate(reservation.Binding, p.Pod, p.Node.Name)
		if !slices.Contains(plan.Provision, i) {
			p.ForgetClaims(ctx)
			continue
		}
		a.State.SetProvisioning(p.Pod, true)
		outcome.Provisions = append(outcome.Provisions, decision.Provision{Pod: p.Pod.Object, Node: p.Node.Name, Claims: p.Claims})
	}
	a.holdRemainder(plan.Remainder)
	return outcome
}

// holdRemainder leaves a reservation as it is if it has those rooms, so that a repeated plan wakes nobody.
func (a *Attempt) holdRemainder(rooms []*reservation.Room) *reservation.Reservation {
	if len(rooms) == 0 {
		return nil
	}
	same := func(x, y *reservation.Room) bool {
		return x.Node == y.Node && x.Seat == y.Seat && maps.Equal(x.Amounts, y.Amounts)
	}
	r := a.State.Reservations.OfGang(a.Unit.Gang)
	if r == nil || r.Kind != reservation.MinResources || !slices.EqualFunc(r.Rooms, rooms, same) {
		r = &reservation.Reservation{Kind: reservation.MinResources, Owner: reservation.OwnerOf(a.Unit), Rooms: rooms, Since: a.began}
		a.State.Reserve(r)
	}
	return r
}

// releaseOwn ends the unit's reservations. A gang that has placed members, or restarts, keeps the room of those that are yet to come.
func (a *Attempt) releaseOwn() { a.releaseOwnBut(nil) }

func (a *Attempt) releaseOwnBut(kept sets.Set[*reservation.Reservation]) {
	for _, r := range a.State.Reservations.OfUnit(a.Unit) {
		if !kept.Has(r) && (r.Kind != reservation.MinResources || r.Owner.Gang.Holding() == 0 && !r.Owner.Gang.Restarted) {
			a.State.Release(r)
		}
	}
}
