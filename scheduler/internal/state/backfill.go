package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/backfill"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// recallRetry is the pause before another try at a backfilled pod that could not be evicted.
const recallRetry = 10 * time.Second

// backfilled is what is known of a pod that uses reserved room. Once it is known, no edit of the pod changes it.
type backfilled struct {
	backfill.Terms
	// recalledFor names the owner that is due, once one is. Until is then set too.
	recalledFor string
	// notBefore is zero until it is evicted for its terms. Another rule's eviction may leave it too long a grace period.
	notBefore time.Time
}

// Backfill notes the terms of a pod that has just been placed in the room of some reservations.
func (s *State) Backfill(member *workload.Pod, terms backfill.Terms, hosts []*reservation.Reservation) {
	p := s.byID[member.ID]
	s.setBackfill(p, terms)
	for _, r := range hosts {
		r.Backfilled = append(r.Backfilled, p.Placed)
		// Nobody has kept the time of the recall while there was nobody to recall.
		if name := r.Owner.HostName(s.Name); s.guests[name] == 1 && p.YieldsTo(name) {
			s.upset(r)
		}
	}
}

func (s *State) setBackfill(p *Pod, terms backfill.Terms) {
	s.endBackfill(p)
	if terms.IsZero() || p.Scheduler != workload.ThisInstance {
		return
	}
	p.backfill = &backfilled{Terms: terms}
	s.timeBackfill(p)
	for _, name := range terms.For {
		s.guests[name]++
	}
	if p.Gang != nil {
		p.Gang.Backfills = true
	}
}

func (s *State) endBackfill(p *Pod) {
	if p.backfill == nil {
		return
	}
	for _, name := range p.backfill.For {
		if s.guests[name]--; s.guests[name] == 0 {
			delete(s.guests, name)
		}
	}
	s.backfilled.Delete(p)
	p.backfill = nil
}

// readBackfill is for a pod that is first seen on a node. One that was created there as a copy may have an earlier pod's terms.
func (s *State) readBackfill(p *Pod) {
	terms := backfill.Of(p.Object)
	if terms.Until.Before(p.Object.CreationTimestamp.Time) {
		terms.Until = time.Time{}
	}
	s.setBackfill(p, terms)
}

func (s *State) timeBackfill(p *Pod) {
	if until := p.backfill.Until; !until.IsZero() {
		s.backfilled.Insert(p)
		s.nextOverstay = instant.Earliest(s.nextOverstay, until.Add(-workload.GraceOf(p.Object)))
	}
}

// YieldsTo reports whether a pod is to be evicted when the named owner is due.
func (p *Pod) YieldsTo(host string) bool {
	return p.backfill != nil && p.backfill.recalledFor == "" && slices.Contains(p.backfill.For, host) && p.Evictable()
}

// Recall has a pod evicted that yields to a reservation whose owner is due, or is a preemptible member of a gang with one that does.
func (s *State) Recall(p *Pod, r *reservation.Reservation) {
	if p.Placed == nil || !p.Preemptible && !p.YieldsTo(r.Owner.HostName(s.Name)) {
		return
	}
	now := s.Clock.Now()
	p.backfill = cmp.Or(p.backfill, &backfilled{})
	p.backfill.recalledFor = r.Owner.String()
	if until := now.Add(min(workload.GraceOf(p.Object), reservation.RecallGrace)); p.backfill.Until.IsZero() || until.Before(p.backfill.Until) {
		p.backfill.Until, p.backfill.notBefore = until, time.Time{}
	}
	s.timeBackfill(p)
}

// Overstay is a backfilled pod that has to be evicted now.
type Overstay struct {
	*Pod
	// GoneBy bounds its grace period.
	GoneBy time.Time
	// RecalledFor names the owner that is due. It is empty for a pod that would outlive its deadline.
	RecalledFor string
}

// NextOverstay returns when to call Overstays, or zero.
func (s *State) NextOverstay() time.Time { return s.nextOverstay }

// Overstays returns the pods to evict, the oldest first.
func (s *State) Overstays(now time.Time) (overstays []Overstay) {
	if s.nextOverstay.IsZero() || now.Before(s.nextOverstay) {
		return nil
	}
	s.nextOverstay = time.Time{}
	for p := range s.backfilled {
		b := p.backfill
		due := instant.Latest(s.evictionTime(p, now), b.notBefore)
		switch deleted := p.Object.DeletionTimestamp; {
		case deleted != nil && (p.victim && !b.notBefore.IsZero() || !deleted.After(b.Until)):
			continue
		case now.Before(due):
		case p.victim && deleted == nil || p.Assumed() || !p.Evictable():
			due = now.Add(recallRetry)
		default:
			overstays = append(overstays, Overstay{p, b.Until, b.recalledFor})
			due = now.Add(recallRetry)
			b.notBefore = due
		}
		s.nextOverstay = instant.Earliest(s.nextOverstay, due)
	}
	slices.SortFunc(overstays, func(a, b Overstay) int { return workload.CompareAge(&a.Pod.Pod, &b.Pod.Pod) })
	return overstays
}

// evictionTime leaves a pod to its own deadline while that still ends it in time. Otherwise it gets its grace period from Stencil.
func (s *State) evictionTime(p *Pod, now time.Time) time.Time {
	b := p.backfill
	if deadline := s.Workloads.Deadline(p.Object, cmp.Or(p.startTime(), now)); b.recalledFor == "" && !deadline.IsZero() && !deadline.After(b.Until) {
		return b.Until
	}
	return b.Until.Add(-workload.GraceOf(p.Object))
}
