// Package pending orders the pods that wait: fairly among queues, and within one
// by priority and then age.
//
// It moves groups of pods rather than single ones. A group is active, backing
// off until a time, or unschedulable until it is activated or its timer runs
// out. The package does not know why a group waits: the caller gives that, and
// the meaning of the topics to which it subscribes a group.
package pending

import (
	"iter"
	"maps"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
)

// Queue holds the groups.
type Queue[W any] struct {
	groups map[Key]*Group[W]
	active lanes[W]
	timers heap[*Group[W]]
	// early are the backing-off groups that may run when there is nothing else to do.
	early       heap[*Group[W]]
	subscribers [maxTopics][]*Group[W]
}

// New returns an empty Queue. The accounts say whose turn it is among the queues.
func New[W any](accounts *quota.Tree) *Queue[W] {
	sooner := func(a, b *Group[W]) bool { return a.due.Before(b.due) }
	return &Queue[W]{
		groups: map[Key]*Group[W]{},
		active: newLanes[W](accounts),
		timers: heap[*Group[W]]{before: sooner, index: func(g *Group[W]) *int { return &g.index }},
		early:  heap[*Group[W]]{before: sooner, index: func(g *Group[W]) *int { return &g.earlyIndex }},
	}
}

// Group returns the group with a key, or nil.
func (q *Queue[W]) Group(key Key) *Group[W] { return q.groups[key] }

// Groups yields all groups in no order.
func (q *Queue[W]) Groups() iter.Seq[*Group[W]] { return maps.Values(q.groups) }

// Add puts a pod that is in no group into the one with a key. A new group is active.
func (q *Queue[W]) Add(e *Entry[W], key Key) *Group[W] {
	g := q.groups[key]
	if g == nil {
		g = &Group[W]{Key: key, pods: heap[*Entry[W]]{
			before: func(a, b *Entry[W]) bool { return a.age.Older(b.age) },
			index:  func(e *Entry[W]) *int { return &e.index },
		}}
		q.groups[key] = g
	}
	e.group, e.age = g, e.Pod.Age()
	g.pods.push(e)
	g.age = g.pods.items[0].age
	switch {
	case g.Len() == 1:
		q.active.push(g)
	case g.state == active && g.pods.items[0] == e:
		q.active.fix(g)
	}
	return g
}

// Remove takes a pod out of its group.
func (q *Queue[W]) Remove(e *Entry[W]) {
	g, wasOldest := e.group, e.group.pods.items[0] == e
	e.group = nil
	if g.Len() == 1 {
		q.detach(g)
		q.Subscribe(g, 0)
		delete(q.groups, g.Key)
	}
	g.pods.remove(e)
	if g.Len() == 0 || !wasOldest {
		return
	}
	g.age = g.pods.items[0].age
	if g.state == active {
		q.active.fix(g)
	}
}

// Next returns the active group whose turn it is, or nil. The group stays active.
// First it activates the groups whose time has come, and tells timedOut of those that were unschedulable.
func (q *Queue[W]) Next(now time.Time, timedOut func(*Group[W])) *Group[W] {
	for len(q.timers.items) > 0 && !q.timers.items[0].due.After(now) {
		g := q.timers.items[0]
		if g.state == unschedulable {
			timedOut(g)
		}
		q.activate(g)
	}
	return q.active.next()
}

// NextEarly activates and returns a group that may cut its backoff short, or returns nil.
func (q *Queue[W]) NextEarly() *Group[W] {
	if len(q.early.items) == 0 {
		return nil
	}
	g := q.early.items[0]
	q.activate(g)
	return g
}

// Deadline returns when the first timer runs out, or zero.
func (q *Queue[W]) Deadline() time.Time {
	if len(q.timers.items) == 0 {
		return time.Time{}
	}
	return q.timers.items[0].due
}

// BackOff holds a group back until a time, or if it may go early, until nothing else is active.
func (q *Queue[W]) BackOff(g *Group[W], until time.Time, mayGoEarly bool) {
	q.detach(g)
	g.state, g.due, g.early = backingOff, until, mayGoEarly
	q.timers.push(g)
	if mayGoEarly {
		q.early.push(g)
	}
}

// MarkUnschedulable holds a group back until it is activated, and at most until a time.
func (q *Queue[W]) MarkUnschedulable(g *Group[W], until time.Time) {
	q.detach(g)
	g.state, g.due = unschedulable, until
	q.timers.push(g)
}

// Activate ends the wait of an unschedulable group. A backoff goes on.
func (q *Queue[W]) Activate(g *Group[W]) {
	if g.state == unschedulable {
		q.activate(g)
	}
}

func (q *Queue[W]) activate(g *Group[W]) {
	q.detach(g)
	g.state = active
	q.active.push(g)
}

func (q *Queue[W]) detach(g *Group[W]) {
	if g.state == active {
		q.active.remove(g)
		return
	}
	q.timers.remove(g)
	if g.early {
		g.early = false
		q.early.remove(g)
	}
}
