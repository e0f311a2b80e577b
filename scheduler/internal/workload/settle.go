package workload

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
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
	group                  *gang.Group
	queue                  string
	priority               int32
	domain                 Domain
	need, waiting          int
	started, neverPreempts bool
	halfBound, short       bool
}

// Locate returns the domain in which most of a gang's placed members are, under its group's topology key.
type Locate func(*Gang) Domain

// Settle works out what follows for the gangs from the changes since the last
// call, so that a burst of events does that once. It returns what has changed, which is valid until the next.
func (r *Registry) Settle(now time.Time, locate Locate) (pods []*Pod, gangs []GangChange) {
	for _, g := range r.changedGangs {
		gangs = append(gangs, r.settle(g, now, locate))
		g.changed = false
	}
	for _, p := range r.changedPods {
		p.changed = false
	}
	clear(r.settledPods)
	pods, r.changedPods, r.changedGangs = r.changedPods, r.settledPods[:0], nil
	r.settledPods = pods
	r.ids.settle()
	return pods, gangs
}

func (r *Registry) settle(g *Gang, now time.Time, locate Locate) GangChange {
	if len(g.members) == 0 && g.Group == nil {
		delete(r.gangs, g.Key)
	}
	g.settleQueue()
	r.settlePriority(g)
	r.settleStart(g, now)
	switch {
	case g.Group == nil || g.Group.TopologyKey == "" || g.Holding() == 0:
		g.Domain = Domain{}
	case g.Domain.Key != g.Group.TopologyKey:
		g.Domain = locate(g)
	}
	was, is := g.settled, g.shape()
	g.settled = is
	if is.regroupsMembers(was) {
		for _, p := range slices.SortedFunc(g.Members(), CompareAge) {
			p.confirmed = p.confirmed && is.need == 0
			r.Touch(p)
		}
	}
	respecified := !sameSpec(was.group, is.group)
	weakened := g.Holding() > 0 && was.queue != "" && (respecified || is.priority < was.priority || is.queue != was.queue)
	was.group = is.group
	return GangChange{Gang: g, Reshaped: respecified || was != is, Weakened: weakened}
}

func (g *Gang) shape() shape {
	return shape{
		group: g.Group, queue: g.Queue, priority: g.Priority, domain: g.Domain, need: g.Need(), waiting: g.byState[Waiting],
		started: g.Started, neverPreempts: g.NeverPreempts, halfBound: !g.HalfBoundSince.IsZero(), short: g.Short(),
	}
}

// regroupsMembers reports whether a change of shape can put a member in another pending group or account.
func (s shape) regroupsMembers(was shape) bool {
	fellShort := was.need == 0 && s.need > 0
	return fellShort || s.queue != was.queue || s.priority != was.priority || s.domain != was.domain || s.halfBound != was.halfBound || s.short != was.short
}

// sameSpec ignores a new version of a group that differs only in its status.
func sameSpec(a, b *gang.Group) bool {
	return a == b || a != nil && b != nil && a.UID == b.UID && a.MinMember == b.MinMember && a.Invalid == b.Invalid &&
		a.TopologyKey == b.TopologyKey && resources.Same(a.MinResources, b.MinResources)
}

// settleQueue keeps a gang in one queue though its members name several, and in
// the same one whichever member came first. Members that take room fix it.
func (g *Gang) settleQueue() {
	named := g.placedQueues
	if len(named) == 0 {
		named, g.queueFixed = g.queues, false
	}
	if len(named) == 0 && g.Queue == "" {
		// Members that are all terminating still count in a queue.
		named = map[string]int{}
		for p := range g.members {
			named[p.namedQueue]++
		}
	}
	if g.queueFixed || len(named) == 0 {
		return
	}
	g.Queue = v1alpha1.DefaultQueue
	for name := range named {
		if name != v1alpha1.DefaultQueue && (g.Queue == v1alpha1.DefaultQueue || name < g.Queue) {
			g.Queue = name
		}
	}
}

func (r *Registry) settlePriority(g *Gang) {
	if len(g.priorities) > 0 {
		g.Priority = slices.Max(slices.Collect(maps.Keys(g.priorities)))
	}
	g.NeverPreempts = false
	if g.Group == nil {
		return
	}
	if class := r.priorityClasses[g.Group.PriorityClassName]; class != nil {
		g.Priority, g.NeverPreempts = class.Value, ptr.Deref(class.PreemptionPolicy, "") == v1.PreemptNever
	}
	g.Priority = ptr.Deref(g.Group.Priority, g.Priority)
	g.NeverPreempts = g.NeverPreempts || g.Group.NeverPreempts
}

func (r *Registry) settleStart(g *Gang, now time.Time) {
	switch {
	case g.Group == nil || g.ran()+g.byState[Victim] == 0:
		g.Started = false
	case g.readStatus:
		// Where no start is recorded, a gang that is found short may well have run for days.
		g.Started = g.Started || g.Group.Started || !g.Group.RecordsStart
	}
	g.readStatus = false
	switch {
	case g.Started || g.Group == nil || g.byState[Bound] == 0:
		g.HalfBoundSince = time.Time{}
		r.halfBound.Delete(g)
	case g.Need() > 0 && g.HalfBoundSince.IsZero():
		g.HalfBoundSince = now
		r.halfBound.Insert(g)
	}
}

// HalfBound yields the gangs that have bound members, and lack others to start.
func (r *Registry) HalfBound() iter.Seq[*Gang] {
	return func(yield func(*Gang) bool) {
		for g := range r.halfBound {
			if g.Need() > 0 && !yield(g) {
				return
			}
		}
	}
}

// TakeOver is for a new leader. As a standby it may have missed a start, so the
// groups' records count again, and each half-bound gang gets its full time.
func (r *Registry) TakeOver() {
	for _, g := range slices.SortedFunc(r.Gangs(), CompareNames) {
		g.readStatus, g.HalfBoundSince, g.confirming = true, time.Time{}, nil
		r.TouchGang(g)
	}
	for _, m := range r.missing {
		m.asked = false
	}
	r.anyToLookUp = true
}

// CompareNames orders gangs by their keys.
func CompareNames(a, b *Gang) int {
	return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.API, b.Key.API))
}
