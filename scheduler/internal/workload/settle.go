package workload

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// GangChange is a gang whose group or members have changed.
type GangChange struct {
	*Gang
	// Reshaped is set if the next attempt for the gang may go differently.
	Reshaped bool
	// Weakened is set if members may be evicted that could not be before.
	Weakened bool
}

// shape is all that an attempt reads of a gang, beside the members that wait.
type shape struct {
	group                       *gang.Group
	queue                       string
	turn, priority              int32
	class                       groupClass
	split, granted, interrupted bool
	unpreemptible               int
	need, waiting               int
	started, neverPreempts      bool
	halfBound, short            bool
	holds, restarted            bool
}

// Settle works out what follows for the gangs from the changes since the last
// call, so that a burst of events does that once. It returns what has changed, which is valid until the next.
func (r *Registry) Settle(now time.Time) (pods []*Pod, gangs []GangChange) {
	for _, g := range r.changedGangs {
		gangs = append(gangs, r.settle(g, now))
		g.changed = false
	}
	r.inherits, r.tookOver = false, false
	for _, p := range r.changedPods {
		// A lone pod that came with a node. A gang has pinned its own.
		p.pinned = p.pinned || p.Demand != nil && p.Scheduler != OtherScheduler
		r.settleClass(p)
		p.changed = false
	}
	clear(r.settledPods)
	pods, r.changedPods, r.changedGangs = r.changedPods, r.settledPods[:0], nil
	r.settledPods = pods
	r.ids.settle()
	return pods, gangs
}

func (r *Registry) settle(g *Gang, now time.Time) GangChange {
	if len(g.members) == 0 && g.Group == nil {
		if delete(r.gangs, g.Key); g.successes != nil {
			g.successes.gangs.Delete(g)
			r.closeSuccesses(g.successes)
		}
	}
	r.settleQueue(g)
	r.pinMembers(g)
	r.settlePriority(g)
	r.settleStart(g, now)
	was, is := g.settled, g.shape()
	g.settled = is
	respecified := !sameSpec(was.group, is.group)
	if recharges := is.rechargesMembers(was); recharges || respecified || is.regroupsMembers(was) {
		r.touchMembers(g, recharges, is.need == 0 && !respecified)
	}
	weakened := g.Holding() > 0 && was.queue != "" && (respecified || is.priority < was.priority || is.class != was.class || is.queue != was.queue || is.split != was.split)
	// If some members are beyond a preemptor's reach, it depends on them all whether it can have the others.
	mixed := len(g.priorities) > 1
	weakened = weakened || (mixed || g.wasMixed) && g.Holding() != g.wasHolding
	g.wasMixed, g.wasHolding = mixed, g.Holding()
	was.group = is.group
	return GangChange{Gang: g, Reshaped: respecified || was != is, Weakened: weakened}
}

func (g *Gang) shape() shape {
	return shape{
		group: g.Group, queue: g.Queue, turn: g.Turn, priority: g.Priority, class: g.class, need: g.Need(), waiting: g.byState[Waiting],
		started: g.Started, neverPreempts: g.NeverPreempts, halfBound: g.halfBound(), short: g.Short(), holds: g.Holding() > 0, restarted: g.Restarted,
		split: g.Split(), granted: g.Granted(), interrupted: g.Interrupted, unpreemptible: g.unpreemptible,
	}
}

// rechargesMembers reports whether a change of shape can bear on any member's account.
func (s shape) rechargesMembers(was shape) bool {
	return s.queue != was.queue || s.turn != was.turn || s.class != was.class
}

// regroupsMembers reports whether it can put one that waits in another pending group.
func (s shape) regroupsMembers(was shape) bool {
	fellShort := was.need == 0 && s.need > 0
	return fellShort || s.holds != was.holds || s.interrupted != was.interrupted || s.short != was.short || s.restarted != was.restarted
}

// touchMembers has the next Settle report those that wait, or all. It goes by age, so that a simulation does not depend on the order of a map.
func (r *Registry) touchMembers(g *Gang, all, stayConfirmed bool) {
	var members []*Pod
	for p := range g.members {
		if p.confirmed = p.confirmed && stayConfirmed; all || p.State == Waiting {
			members = append(members, p)
		}
	}
	slices.SortFunc(members, CompareAge)
	for _, p := range members {
		r.Touch(p)
	}
}

// sameSpec ignores a new version of a group that differs only in its status.
func sameSpec(a, b *gang.Group) bool {
	return a == b || a != nil && b != nil && a.UID == b.UID && a.MinMember == b.MinMember && a.Invalid == b.Invalid &&
		a.Topology == b.Topology && resources.Same(a.MinResources, b.MinResources) && sameRoles(a, b)
}

func sameRoles(a, b *gang.Group) bool {
	return len(a.Roles)+len(b.Roles) == 0 || reflect.DeepEqual(a.Roles, b.Roles)
}

func (r *Registry) settleStart(g *Gang, now time.Time) {
	switch {
	case g.Group == nil || g.OnNodes()+g.Completed()+g.byState[Victim] == 0:
		g.Started, g.wasWhole = false, false
	case g.readStatus:
		// Where no start is recorded, a gang that is found short may well have run for days.
		g.Started = g.Started || g.Group.Started || !g.Group.RecordsStart
	}
	g.readStatus = false
	r.settleStall(g, now)
	g.Interrupted = g.halfBound() && (g.Interrupted || r.tookOver)
	placed := len(g.pinnedQueues) > 0
	switch {
	case r.inherits && g.Started, r.tookOver && placed && g.Group != nil:
		g.granted = g.Group.MinMember
	case !placed && !g.Started:
		g.granted = 0
	}
	if !placed {
		g.RunsSince, g.Backfills = time.Time{}, false
	}
}

func (r *Registry) settleStall(g *Gang, now time.Time) {
	// The time that a gang took to start does not count toward a later shortfall.
	if g.Group == nil || g.OnNodes() == 0 || g.Started && (!g.settled.started || !g.stalls()) {
		g.StalledSince = time.Time{}
		r.stalled.Delete(g)
	}
	if g.Group != nil && g.OnNodes() > 0 && g.stalls() && g.StalledSince.IsZero() {
		g.StalledSince = now
		r.stalled.Insert(g)
	}
}

// Stalled yields the gangs that have a StalledSince, and still lack members.
func (r *Registry) Stalled() iter.Seq[*Gang] {
	return func(yield func(*Gang) bool) {
		for g := range r.stalled {
			if g.stalls() && !yield(g) {
				return
			}
		}
	}
}

// TakeOver is for a new leader. As a standby it may have missed a start, so the
// groups' records count again, and each half-bound gang gets its full time.
func (r *Registry) TakeOver() {
	for _, g := range slices.SortedFunc(r.Gangs(), CompareNames) {
		g.readStatus, g.StalledSince, g.confirming = true, time.Time{}, nil
		r.TouchGang(g)
	}
	for _, m := range r.missing {
		m.asked = false
	}
	r.anyToLookUp, r.inherits, r.tookOver = true, true, true
}

// CompareNames orders gangs by their keys.
func CompareNames(a, b *Gang) int {
	return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.API, b.Key.API))
}
