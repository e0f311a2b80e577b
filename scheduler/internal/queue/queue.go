// Package queue orders the pods that wait: fairly among Queues, and within one
// by priority and then age.
//
// It moves lines of pods rather than single ones. A line is active, delayed
// until a time, or asleep until a change that could help it.
package queue

import (
	"iter"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// Cause picks out sleeping lines by a field of their Block.
type Cause int

// The causes. All picks every sleeping line.
const (
	All Cause = iota
	Rules
	Claims
	Queues
	Shares
	Quotas
	causes
)

func (b *Block) has() [causes]bool {
	return [causes]bool{All: true, Rules: b.ByRules, Claims: len(b.ByClaims) > 0, Queues: b.ByQueue, Shares: b.ByShares, Quotas: b.ByQuota}
}

// Queue holds the lines.
type Queue struct {
	shared  map[Key]*Line
	active  turns
	delayed heap[*Line]
	asleep  [causes]sets.Set[*Line]
	// byRoom is flat, so that thousands of lines are passed over in microseconds.
	byRoom []sleeper

	untold   []*Pod
	arrivals uint64
}

type sleeper struct {
	smallest cluster.Size
	line     *Line
}

// New returns an empty Queue. The ledger says whose turn it is.
func New(ledger *share.Ledger) *Queue {
	q := &Queue{shared: map[Key]*Line{}, active: turns{ledger: ledger}, delayed: heap[*Line]{before: (*Line).sooner}}
	for cause := range q.asleep {
		q.asleep[cause] = sets.New[*Line]()
	}
	return q
}

// NewPod gives a pod its place in the order of age, which it keeps for good.
func (q *Queue) NewPod(obj *v1.Pod) *Pod {
	q.arrivals++
	return &Pod{Object: obj, created: obj.CreationTimestamp.Unix(), arrival: q.arrivals}
}

// Line returns the shared line with a key, or nil.
func (q *Queue) Line(key Key) *Line { return q.shared[key] }

// Add puts a pod in the shared line with a key, wherever it stood.
func (q *Queue) Add(p *Pod, key Key) *Line {
	q.Remove(p)
	l := q.shared[key]
	if l == nil {
		l = q.AddAlone(p, key)
		q.shared[key] = l
		return l
	}
	p.line, l.hasUntold = l, true
	l.pods.push(p)
	q.reorder(l)
	if l.state == asleep {
		q.untold = append(q.untold, p)
	}
	return l
}

// AddAlone puts a pod in an active line of its own, wherever it stood.
func (q *Queue) AddAlone(p *Pod, key Key) *Line {
	q.Remove(p)
	p.line = &Line{Key: key, pods: heap[*Pod]{before: (*Pod).Older}, hasUntold: true}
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
	if q.shared[l.Key] == l {
		delete(q.shared, l.Key)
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
		l := q.delayed.items[0]
		q.detach(l)
		l.state = active
		q.active.push(l)
	}
	return q.active.next()
}

// NextDelayed returns the time at which the first delay ends, or zero.
func (q *Queue) NextDelayed() time.Time {
	if len(q.delayed.items) == 0 {
		return time.Time{}
	}
	return q.delayed.items[0].notBefore
}

// Delay holds a line back until a time.
func (q *Queue) Delay(l *Line, until time.Time) {
	q.detach(l)
	l.state, l.notBefore = delayed, until
	q.delayed.push(l)
}

// Sleep holds a line back until Wake, and in any case until notBefore.
func (q *Queue) Sleep(l *Line, block Block, notBefore time.Time) {
	q.detach(l)
	if l.hasUntold || block.Reason != l.Block.Reason {
		for _, p := range l.pods.items {
			if p.Told != block.Reason {
				q.untold = append(q.untold, p)
			}
		}
	}
	l.state, l.Block, l.notBefore, l.hasUntold = asleep, block, notBefore, false
	for cause, has := range block.has() {
		if has {
			q.asleep[cause].Insert(l)
		}
	}
	if block.ByRoom {
		l.index, q.byRoom = len(q.byRoom), append(q.byRoom, sleeper{block.Smallest, l})
	}
}

// Wake ends a line's sleep, if it sleeps.
func (q *Queue) Wake(l *Line) {
	if l.state == asleep {
		q.Delay(l, l.notBefore)
	}
}

func (q *Queue) detach(l *Line) {
	switch l.state {
	case active:
		q.active.remove(l)
	case delayed:
		q.delayed.remove(l)
	case asleep:
		for _, lines := range q.asleep {
			lines.Delete(l)
		}
		if last := len(q.byRoom) - 1; l.Block.ByRoom {
			q.byRoom[l.index] = q.byRoom[last]
			q.byRoom[l.index].line.index = l.index
			q.byRoom = slices.Delete(q.byRoom, last, last+1)
		}
	}
}

// NextUntold returns a pod of a sleeping line that has not heard the line's reason, or nil.
func (q *Queue) NextUntold() *Pod {
	for len(q.untold) > 0 {
		p := q.untold[0]
		q.untold[0], q.untold = nil, q.untold[1:]
		switch {
		case p.line == nil:
		case p.line.state != asleep:
			p.line.hasUntold = true
		case p.line.Block.Reason != "" && p.line.Block.Reason != p.Told:
			return p
		}
	}
	q.untold = nil
	return nil
}

// Asleep yields sleeping lines. They may be woken meanwhile.
func (q *Queue) Asleep(cause Cause) iter.Seq[*Line] { return maps.Keys(q.asleep[cause]) }

// AsleepForRoom yields the lines that a node up to some size might help. Each may be woken in its turn.
func (q *Queue) AsleepForRoom(size cluster.Size) iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		// Waking moves the last sleeper, who has had its turn, into the gap.
		for _, s := range slices.Backward(q.byRoom) {
			if s.smallest.CPU <= size.CPU && s.smallest.Memory <= size.Memory && !yield(s.line) {
				return
			}
		}
	}
}

// Sleepers counts sleeping lines.
func (q *Queue) Sleepers(cause Cause) int { return len(q.asleep[cause]) }

// Pods returns all pods in the queue.
func (q *Queue) Pods() []*Pod {
	lines := append(q.asleep[All].UnsortedList(), q.delayed.items...)
	for _, lane := range q.active.lanes {
		lines = append(lines, lane.items...)
	}
	var pods []*Pod
	for _, l := range lines {
		pods = append(pods, l.pods.items...)
	}
	return pods
}
