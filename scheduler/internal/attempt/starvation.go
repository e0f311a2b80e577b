package attempt

import (
	"cmp"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
)

// How often a starving unit looks again at which room to wait for.
const (
	drainReview = 30 * time.Second
	// idleReview is for one that has found none, while no node is freed.
	idleReview = 5 * time.Minute
)

// longStarvation is the wait after which a unit keeps its reservation behind those of other queues.
const longStarvation = 48 * time.Hour

// starvation returns the unit's Starvation reservation, or nil.
func (a *Attempt) starvation() *reservation.Reservation {
	r, _ := a.State.Reservations.OfPod(a.Unit.Members[0])
	if a.Unit.Gang != nil {
		r = a.State.Reservations.OfGang(a.Unit.Gang)
	}
	if r == nil || r.Kind != reservation.Starvation {
		return nil
	}
	return r
}

// starvingSince returns when the unit began to wait, or zero if that is not long enough ago to reserve.
func (a *Attempt) starvingSince() time.Time {
	if held := a.starvation(); held != nil {
		return held.Since
	}
	if since := a.history.WaitingSince; !since.IsZero() && a.began.Sub(since) >= a.State.Config.StarvationWait.Duration {
		return since
	}
	return time.Time{}
}

// reserve makes, reviews or declines the Starvation reservation of a unit. It
// returns the one to keep, or else whether the end of another could let the unit have one.
func (f *failure) reserve(couldFit bool) (held *reservation.Reservation, wantsToReserve bool) {
	if !couldFit {
		f.history = History{}
		return nil, false
	}
	book, since := f.State.Reservations, f.starvingSince()
	f.history.WaitingSince = cmp.Or(since, f.history.WaitingSince, f.began)
	held = f.starvation()
	due := !f.began.Before(f.history.nextDrain)
	switch g := f.Unit.Gang; {
	case since.IsZero() || g != nil && held == nil && book.OfGang(g) != nil && g.Holding() > 0:
		return nil, false
	case g != nil && g.Need() == 0: // The gang runs without this slice.
		return nil, false
	case held != nil && (due || f.outdated(held)):
		held = f.review(held)
	case held != nil:
		return held, false
	case f.mayStarve() && (due || book.StarvationsEnded() != f.history.starvationsEnded):
		if plan := f.drain(false); plan != nil && plan.Warranted {
			held = f.adopt(nil, plan)
		}
	default:
		return nil, book.HasStarving()
	}
	f.soughtDrain = true
	f.history.nextDrain, f.history.starvationsEnded = f.nextReview(held), book.StarvationsEnded()
	return held, held == nil && book.HasStarving()
}

// timeDrain has a refusal end when the unit may reserve, or has to look again at what it waits for.
func (f *failure) timeDrain(refused *refusal.Refusal, held *reservation.Reservation) {
	switch next := f.history.nextDrain; {
	case held == nil && f.soughtDrain:
		refused.NothingDrains(next)
		// The longer the unit has waited, the more pods it would wait for.
		refused.RetryAt = instant.Latest(next, f.began.Add(idleReview))
	case held != nil || next.After(f.began):
		refused.RetryAt = next
	case f.starvingSince().IsZero():
		refused.WakeAt = f.history.WaitingSince.Add(f.State.Config.StarvationWait.Duration)
	}
}

// outdated reports whether a reservation has to be reviewed before its time.
func (f *failure) outdated(held *reservation.Reservation) bool {
	return held.Upsets != f.history.upsets || len(held.Blockers) == 0 || held.Overlaid || held.QuotaOnly && f.unaided.Blame < placement.Queue
}

// nextLook returns when to repeat a dear search. The pause grows with the wait, and so adds little to it.
func (f *failure) nextLook() time.Time {
	return f.began.Add(max(drainReview, f.began.Sub(cmp.Or(f.history.WaitingSince, f.began))/20))
}

// nextReview is sooner where a time is itself a change, and later where the start is planned and far off.
func (f *failure) nextReview(held *reservation.Reservation) time.Time {
	switch {
	case held == nil:
		return f.nextLook()
	case held.Start.Open:
		return f.began.Add(drainReview)
	}
	next := f.began.Add(max(held.Start.At.Sub(f.began)/4, drainReview))
	if at := held.Start.RecallAt(); at.After(f.began) {
		next = instant.Earliest(next, at)
	}
	return next
}

func (f *failure) drain(pinned bool) *preemption.Drained {
	patience := f.State.Patience(f.Unit.Queue, f.search.LeastDemand(), f.history.WaitingSince, f.starvation())
	return preemption.Drain(f.search, pinned, patience, f.hopeless)
}

// review keeps a reservation where it is, unless its room can no longer come, or other room will be free sooner.
func (f *failure) review(held *reservation.Reservation) *reservation.Reservation {
	upsets := held.Upsets // More may come during a pause.
	pinned, fresh := f.drain(true), f.drain(false)
	if pinned == nil && fresh == nil {
		pinned = f.outlastTurn(held)
	}
	if !f.search.Obstacles.Disturbed {
		f.history.upsets = upsets
	}
	switch {
	case !held.Active(): // It has run out during a pause.
		return nil
	case pinned == nil && fresh == nil && f.search.Obstacles.Disturbed:
		return held
	case pinned == nil || fresh != nil && beats(fresh, pinned):
		return f.adopt(held, fresh)
	case podsIn(pinned.Rooms) < podsIn(held.Rooms), // The gang's minimum has been lowered.
		held.QuotaOnly && !pinned.QuotaOnly:
		return f.adopt(held, pinned)
	default:
		f.waitFor(held, pinned)
		return held
	}
}

// outlastTurn keeps the room of a unit that has waited very long, while another queue's turn comes first.
// Its own queue's younger work would otherwise use up each turn before the room has drained.
func (f *failure) outlastTurn(held *reservation.Reservation) *preemption.Drained {
	if f.began.Sub(held.Since) < longStarvation {
		return nil
	}
	plan := preemption.DrainAlone(f.search, f.State.Patience(f.Unit.Queue, f.search.LeastDemand(), held.Since, held))
	if plan != nil {
		plan.Backfilled = nil // It is not due while others go first.
	}
	return plan
}

// beats reports whether room is worth a move: it comes clearly sooner, or as soon and with fewer pods in the way.
func beats(other, held *preemption.Drained) bool {
	return other.Wait+drainReview < held.Wait || other.Wait <= held.Wait && len(other.Blockers) < len(held.Blockers)
}

func podsIn(rooms []*reservation.Room) (pods int) {
	for _, room := range rooms {
		if room.Pod != nil {
			pods++
		}
	}
	return pods
}

// adopt holds the room of a plan, in a new reservation or in place of the rooms of one that is held.
func (f *failure) adopt(held *reservation.Reservation, plan *preemption.Drained) *reservation.Reservation {
	switch {
	case plan == nil || held == nil && !f.mayStarve():
		return nil
	case held != nil:
		// The quota that backfilled pods take must not cost the unit its nodes.
		held.QuotaOnly = held.QuotaOnly && plan.QuotaOnly
		f.State.Move(held, plan.Rooms)
	default:
		held = &reservation.Reservation{Kind: reservation.Starvation, Owner: reservation.OwnerOf(f.Unit), Rooms: plan.Rooms, Since: f.history.WaitingSince, QuotaOnly: plan.QuotaOnly}
		f.State.Reserve(held)
		f.history.upsets = 0
	}
	f.waitFor(held, plan)
	f.State.Overlay(held)
	return held
}

// mayStarve counts the other starving units toward the queue's caps. They are not charged, and could otherwise hold many times as much.
func (f *failure) mayStarve() bool {
	book, queue := f.State.Reservations, f.search.Queue()
	if !book.MayStarve(f.Unit) {
		return false
	}
	ahead := quota.Ahead{}
	for r := range book.Starving() {
		if other := f.State.Quota.Queue(r.Owner.Queue); queue.SharesCap(other) {
			ahead.Add(other, r.Charge)
		}
	}
	return len(ahead) == 0 || queue.WhyNotBeside(f.search.SureDemand(), ahead) == ""
}

func (f *failure) waitFor(held *reservation.Reservation, plan *preemption.Drained) {
	ended := func(p *cluster.Pod) bool { return f.State.PodOf(p) == nil }
	held.Backfilled, held.Overlaid = slices.DeleteFunc(plan.Backfilled, ended), false
	f.State.SetBlockers(held, slices.DeleteFunc(plan.Blockers, ended))
	f.State.SetReclaimed(held, plan.Reclaims)
	f.recall(held)
}
