// Package queue orders the pods that wait: by priority, then by age.
//
// It moves lines of alike pods rather than single ones. A line is active,
// delayed until a time, or asleep until a change that could help it.
package queue

import (
	"iter"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
)

// Queue holds the lines.
type Queue struct {
	shared   map[*class.Class]*Line
	active   heap[*Line]
	delayed  heap[*Line]
	asleep   sets.Set[*Line]
	byRules  sets.Set[*Line] // these two are subsets of asleep
	byClaims sets.Set[*Line]

	untold   []*Pod
	arrivals uint64
}

// New returns an empty Queue.
func New() *Queue {
	return &Queue{
		shared:   map[*class.Class]*Line{},
		active:   heap[*Line]{before: (*Line).ahead},
		delayed:  heap[*Line]{before: (*Line).sooner},
		asleep:   sets.New[*Line](),
		byRules:  sets.New[*Line](),
		byClaims: sets.New[*Line](),
	}
}

// NewPod gives a pod its place in the order of age, which it keeps for good.
func (q *Queue) NewPod(obj *v1.Pod) *Pod {
	q.arrivals++
	return &Pod{Object: obj, created: obj.CreationTimestamp.Unix(), arrival: q.arrivals}
}

// Add puts a pod in its class's line.
func (q *Queue) Add(p *Pod) {
	l := q.shared[p.Class]
	if l == nil {
		q.shared[p.Class] = q.AddAlone(p)
		return
	}
	p.line = l
	l.pods.push(p)
	q.reorder(l)
	l.hasUntold = true
	if l.state == asleep {
		q.untold = append(q.untold, p)
	}
}

// AddAlone puts a pod in an active line of its own, wherever it stood.
func (q *Queue) AddAlone(p *Pod) *Line {
	q.Remove(p)
	p.line = &Line{Class: p.Class, pods: heap[*Pod]{before: (*Pod).older}, hasUntold: true}
	p.line.pods.push(p)
	q.active.push(p.line)
	return p.line
}

// Remove takes a pod out of its line, if it stands in one.
func (q *Queue) Remove(p *Pod) {
	l := p.line
	if l == nil {
		return
	}
	p.line = nil
	if len(l.pods.items) > 1 {
		l.pods.remove(p)
		q.reorder(l)
		return
	}
	q.detach(l)
	l.pods.remove(p)
	if q.shared[l.Class] == l {
		delete(q.shared, l.Class)
	}
}

func (q *Queue) reorder(l *Line) {
	if l.state == active {
		q.active.fix(l)
	}
}

// Next returns the line whose turn it is, or nil. The line stays in the queue.
func (q *Queue) Next(now time.Time) *Line {
	for len(q.delayed.items) > 0 && !q.delayed.items[0].notBefore.After(now) {
		q.Activate(q.delayed.items[0])
	}
	if len(q.active.items) == 0 {
		return nil
	}
	return q.active.items[0]
}

// NextDelayed returns the time at which the first delay ends.
func (q *Queue) NextDelayed() (time.Time, bool) {
	if len(q.delayed.items) == 0 {
		return time.Time{}, false
	}
	return q.delayed.items[0].notBefore, true
}

// Activate gives a line its turn again, unless it has become empty.
func (q *Queue) Activate(l *Line) {
	if len(l.pods.items) > 0 {
		q.detach(l)
		l.state = active
		q.active.push(l)
	}
}

// Delay holds a line back until a time.
func (q *Queue) Delay(l *Line, until time.Time) {
	q.detach(l)
	l.state, l.notBefore = delayed, until
	q.delayed.push(l)
}

// Sleep holds a line back until Wake, and in any case until notBefore.
func (q *Queue) Sleep(l *Line, notBefore time.Time) {
	q.detach(l)
	l.state, l.notBefore = asleep, notBefore
	q.asleep.Insert(l)
	if l.Block.ByRules {
		q.byRules.Insert(l)
	}
	if len(l.Block.ByClaims) > 0 {
		q.byClaims.Insert(l)
	}
	if l.hasUntold {
		l.hasUntold = false
		for _, p := range l.pods.items {
			if p.Told != v1.PodReasonUnschedulable {
				q.untold = append(q.untold, p)
			}
		}
	}
}

// Wake ends a line's sleep.
func (q *Queue) Wake(l *Line) { q.Delay(l, l.notBefore) }

func (q *Queue) detach(l *Line) {
	switch l.state {
	case active:
		q.active.remove(l)
	case delayed:
		q.delayed.remove(l)
	case asleep:
		q.asleep.Delete(l)
		q.byRules.Delete(l)
		q.byClaims.Delete(l)
	}
}

// NextUntold returns a pod of a sleeping line that has not been told so, or nil.
func (q *Queue) NextUntold() *Pod {
	for len(q.untold) > 0 {
		p := q.untold[0]
		q.untold[0], q.untold = nil, q.untold[1:]
		switch {
		case p.line == nil || p.Told == v1.PodReasonUnschedulable:
		case p.line.state == asleep:
			return p
		default:
			p.line.hasUntold = true
		}
	}
	q.untold = nil
	return nil
}

// Asleep yields the sleeping lines. They may be woken meanwhile.
func (q *Queue) Asleep() iter.Seq[*Line] { return maps.Keys(q.asleep) }

// BlockedByRules yields the sleeping lines whose Block has ByRules.
func (q *Queue) BlockedByRules() iter.Seq[*Line] { return maps.Keys(q.byRules) }

// BlockedByClaims yields the sleeping lines whose Block has ByClaims.
func (q *Queue) BlockedByClaims() iter.Seq[*Line] { return maps.Keys(q.byClaims) }

// Sleepers counts the sleeping lines, and those of them that claims block.
func (q *Queue) Sleepers() (all, byClaims int) { return len(q.asleep), len(q.byClaims) }

// Pods returns all pods in the queue.
func (q *Queue) Pods() []*Pod {
	var pods []*Pod
	for _, lines := range [][]*Line{q.active.items, q.delayed.items, q.asleep.UnsortedList()} {
		for _, l := range lines {
			pods = append(pods, l.pods.items...)
		}
	}
	return pods
}
