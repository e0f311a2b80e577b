package attempt

import (
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/backfill"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// startSlack is the time from a decision to the pod's start, from which its deadline counts. It gets that where it delays nobody.
const startSlack = 5 * time.Second

// backfill places a unit in reserved room that it will have left by the time that the owner is due.
func (f *failure) backfill(ctx context.Context) (Outcome, bool) {
	book, s := f.State.Reservations, f.search
	if !book.HasStarving() {
		return Outcome{}, false
	}
	guest := reservation.Guest{Stay: f.State.Workloads.StayOf(f.began, f.Unit.Members...), Now: f.began}
	if !book.Admits(guest) {
		return Outcome{}, false
	}
	pauses := s.Pauses()
	// Pods that are yet to come, or that wait for their claims, could not be held to the terms.
	plan := s.Find(placement.Approach{Guest: guest, Accept: func(p *placement.Plan) bool { return len(p.Remainder)+len(p.Provision) == 0 }})
	if plan == nil {
		return Outcome{}, false
	}
	hosts := s.Heeded()
	// A start may have been brought forward during a pause.
	if s.Pauses() != pauses && slices.ContainsFunc(hosts, func(r *reservation.Reservation) bool { return r.Kind == reservation.Starvation && !guest.MayUse(r) }) {
		s.Close()
		s.Obstacles.Disturbed = true
		return Outcome{}, false
	}
	hosts = slices.DeleteFunc(hosts, func(r *reservation.Reservation) bool { return !guest.MayUse(r) })
	terms := f.termsFor(guest, hosts)
	outcome := f.start(ctx, s, plan)
	for i := range outcome.Binds {
		d := &outcome.Binds[i]
		d.Backfill = terms
		f.State.Backfill(&f.State.Pod(d.Pod.UID).Pod, terms, hosts)
	}
	return outcome, true
}

func (f *failure) termsFor(guest reservation.Guest, hosts []*reservation.Reservation) (terms backfill.Terms) {
	for _, r := range hosts {
		if guest.LeavesInTime(r) {
			terms.Until = instant.Earliest(terms.Until, guest.Until.Add(startSlack), r.Start.At)
		} else if name := r.Owner.HostName(f.State.Name); !slices.Contains(terms.For, name) {
			terms.For = append(terms.For, name)
		}
	}
	// The record has whole seconds, and must not come before the deadline.
	if whole := terms.Until.Truncate(time.Second); whole.Before(terms.Until) {
		terms.Until = whole.Add(time.Second)
	}
	return terms
}

// recall has the preemptible pods in a reservation's way evicted once its owner is due.
func (f *failure) recall(held *reservation.Reservation) {
	at := held.Start.RecallAt()
	if len(held.Backfilled) == 0 || len(held.Blockers) > 0 && (at.IsZero() || f.began.Before(at)) {
		return
	}
	name := held.Owner.HostName(f.State.Name)
	for _, placed := range held.Backfilled {
		first := f.State.PodOf(placed)
		if !first.YieldsTo(name) {
			continue
		}
		together := slices.Values([]*workload.Pod{&first.Pod})
		if g := first.Gang; g != nil && g.Group != nil && !g.CanSpare(f.lossOf(g, held.Backfilled)) {
			together = g.Members()
		}
		for member := range together {
			f.State.Recall(f.State.Pod(member.Object.UID), held)
		}
	}
	blockers := slices.Concat(held.Blockers, held.Backfilled)
	held.Backfilled = nil
	f.State.SetBlockers(held, blockers)
}

func (f *failure) lossOf(g *workload.Gang, pods []*cluster.Pod) (loss workload.Loss) {
	for _, placed := range pods {
		if p := f.State.PodOf(placed); p.Gang == g {
			loss.Add(&p.Pod)
		}
	}
	return loss
}
