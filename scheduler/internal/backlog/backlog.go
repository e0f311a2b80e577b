// Package backlog looks after the pods that wait, between two attempts. It puts
// each in its pending group, wakes the groups that changes could help, keeps dear
// attempts to their part of the loop's time, and tells each pod why it waits.
package backlog

import (
	"context"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/pending"
	"github.com/stencil-scheduler/stencil/scheduler/internal/refusal"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Options configure a Backlog.
type Options struct {
	Attempts *attempt.Env
	Outbox   *decision.Outbox
	// Refused is told why a gang waits.
	Refused func(g *workload.Gang, reason, message string)
	// Observer may be nil.
	Observer Observer
	// TrustsHints leaves out the retry that only guards against a missed wake-up.
	TrustsHints bool
}

// Observer is told what is worth counting.
type Observer interface {
	// CountWaiting takes a change in the number of pods that wait. reason is "Queued"
	// before a pod's first turn, and queue is empty if it does not exist.
	CountWaiting(reason, queue string, delta int)
	// AttemptFailed takes the reason of an attempt that has placed nothing.
	AttemptFailed(reason string)
	// MissedWakeUp says that only the timed retry has found a unit's room.
	MissedWakeUp()
}

// Backlog is for one goroutine.
type Backlog struct {
	Options
	state   *state.State
	pending *pending.Queue[wait]
	entries workload.Table[*entry]
	// untold are pods of unschedulable groups that may not have heard their group's reason.
	untold []*entry
	// newcomers is for the first slice of each group, of which nothing is known before.
	throttle, newcomers throttle
	shares, rations     review
	// lacking counts the pods that lack nodes.
	lacking int
	// anyRationed is set if one of them may await its ration, or have been told to wait for a cap instead.
	anyRationed bool
	overlaps    overlaps
	// spare is a turn that is over, and whose memory the next one takes.
	spare *Turn
}

type group = pending.Group[wait]

// entry is a pod from when it first waits until it is seen bound.
type entry struct {
	pending.Entry[wait]
	class *class.Class
	// alone is set for a pod that has had a wait of its own.
	alone bool
	// scoutOf is the group that the pod has left, to see whether it can backfill.
	scoutOf *group
	told    told
	// lacksNodes is the pod's wait if that is what it waits for, whatever it has been told.
	lacksNodes *decision.Wait
	// errors counts the attempts and binds that have failed. The pod is not tried before notBefore.
	errors    int
	notBefore time.Time
	counted   counted
}

// New returns an empty Backlog.
func New(opts Options) *Backlog {
	s := opts.Attempts.State
	return &Backlog{Options: opts, state: s, pending: pending.New[wait](s.Quota), throttle: throttle{}, newcomers: throttle{}}
}

// entryOf returns nil for a pod that does not wait, also one that is gone and whose ID another has.
func (b *Backlog) entryOf(p *workload.Pod) *entry {
	if e := b.entries.Get(p.ID); e != nil && e.Pod == p {
		return e
	}
	return nil
}

// Apply takes in what the state has settled.
func (b *Backlog) Apply(ctx context.Context, changes state.Changes, now time.Time) {
	for _, p := range changes.Pods {
		b.route(p, now)
	}
	for _, g := range changes.Gangs {
		if g.Reshaped {
			b.retry(b.pending.Group(keyOfGang(g.Gang)))
		}
	}
	for _, p := range changes.Retry {
		if e := b.entryOf(p); e != nil {
			b.route(p, now)
			b.retry(e.Group())
		}
	}
	b.rations.moved = b.lacking > 0 && (b.rations.moved || changes.Quota.Shares || changes.Quota.Relieved || len(changes.Namespaces) > 0)
	b.wake(ctx, changes, now)
}

// route puts a pod in the group where it belongs, if any.
func (b *Backlog) route(p *workload.Pod, now time.Time) {
	e := b.entryOf(p)
	if e == nil {
		if p.State != workload.Waiting {
			return
		}
		e = &entry{Entry: pending.Entry[wait]{Pod: p}}
		b.entries.Set(p.ID, e)
	}
	defer b.count(e)
	if !p.Ready() {
		b.retry(e.scoutOf)
		e.scoutOf = nil
		b.leave(e)
		b.setLacksNodes(e, nil)
		if !p.State.Unbound() {
			b.entries.Set(p.ID, nil)
		}
		return
	}
	if r, _ := b.state.Reservations.OfPod(p); r != nil && p.GoesAlone() {
		e.alone = true
	}
	key, reclassified := e.key(), e.class != p.Class
	e.class = p.Class
	if g := e.Group(); g != nil && g.Key == key && !reclassified {
		if g.Wait.keptOut() && b.eased(e, now) {
			b.retry(g)
		}
		return
	}
	b.leave(e)
	g := b.pending.Add(&e.Entry, key)
	g.Wait.hasUntold = true
	if key.Class == nil || g.Unschedulable() && now.Sub(g.Wait.explained) > messageLifetime || g.Wait.keptOut() && b.eased(e, now) {
		b.retry(g)
	} else if g.Unschedulable() {
		b.untold = append(b.untold, e)
	}
}

func (b *Backlog) leave(e *entry) {
	g := e.Group()
	if g == nil {
		return
	}
	b.pending.Remove(&e.Entry)
	if g.Len() == 0 {
		b.abandon(g)
	}
}

func (e *entry) key() pending.Key {
	p := e.Pod
	if !p.GoesAlone() {
		return keyOfGang(p.Gang)
	}
	key := pending.Key{Class: p.Class, Gang: p.Gang, Queue: p.Queue(), Priority: p.Turn()}
	key.Critical, key.Unpreemptible = p.Critical, p.Unpreemptible
	if p.Gang != nil {
		key.Role, key.Anchored, key.Evicts = p.Seat.Role, p.Gang.Holding() > 0, p.Priority()
	}
	if e.alone || e.scoutOf != nil || p.ClassForbidden { // Pods of one class may name different priority classes.
		key.Pod = p
	}
	return key
}

// keyOfGang gives a gang that holds room and cannot work with it an earlier turn. One that was restarted for that keeps it.
func keyOfGang(g *workload.Gang) pending.Key {
	key := pending.Key{Gang: g, Queue: g.Queue, Priority: g.Turn}
	switch {
	case g.Interrupted:
		key.Urgency = pending.FirstOfAll
	case g.Short(), g.Restarted:
		key.Urgency = pending.FirstOfItsPriority
	}
	return key
}

// Deadline returns when to look for a turn though nothing has changed, or zero.
func (b *Backlog) Deadline() time.Time {
	deadline := instant.Earliest(b.pending.Deadline(), b.throttle.nextCall())
	if b.shares.moved && b.pending.Subscribed(refusal.Shares) != 0 {
		deadline = instant.Earliest(deadline, b.shares.due())
	}
	if b.rations.moved {
		deadline = instant.Earliest(deadline, b.rations.due())
	}
	return deadline
}

// Reset forgets every wait, and what the pods were told, at the end of a term as the leader.
func (b *Backlog) Reset(now time.Time) {
	b.untold = nil
	entries := slices.DeleteFunc(slices.Clone(b.entries), func(e *entry) bool { return e == nil })
	slices.SortFunc(entries, func(x, y *entry) int { return workload.CompareAge(x.Pod, y.Pod) })
	for _, e := range entries {
		b.leave(e)
		b.setLacksNodes(e, nil)
		e.told, e.errors, e.notBefore, e.scoutOf = told{}, 0, time.Time{}, nil
	}
	for _, e := range entries {
		b.route(e.Pod, now)
	}
}
