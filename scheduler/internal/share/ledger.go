package share

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Ledger holds the queues, and the size of the cluster that they share.
type Ledger struct {
	queues   map[string]*Queue
	capacity cluster.Amounts
	epoch    uint64 // changes with capacity and any queue's terms

	// Changes counts all changes, and Reliefs those that may bring a queue back under its cap.
	Changes, Reliefs uint64
}

// NewLedger returns an empty Ledger.
func NewLedger() *Ledger {
	return &Ledger{queues: map[string]*Queue{}, capacity: cluster.Amounts{}, epoch: 1}
}

// Contested reports whether there is more than one queue.
func (l *Ledger) Contested() bool { return len(l.queues) > 1 }

// Open returns the account for a name. It is kept at least until Close.
func (l *Ledger) Open(name string) *Queue {
	q := l.queues[name]
	if q == nil {
		q = &Queue{
			Name: name, terms: termsWithoutObject(name), priorities: map[int32]int{},
			held: cluster.Amounts{}, leaving: cluster.Amounts{}, promised: cluster.Amounts{}, abroad: cluster.Amounts{},
		}
		l.queues[name] = q
	}
	q.users++
	return q
}

// Close undoes Open.
func (l *Ledger) Close(q *Queue) {
	if q.users--; q.users == 0 && !q.defined {
		delete(l.queues, q.Name)
	}
}

// Define sets a queue's spec, or with nil removes it.
func (l *Ledger) Define(name string, spec *v1alpha1.QueueSpec) {
	q := l.Open(name)
	defer l.Close(q)
	if q.terms = termsWithoutObject(name); spec != nil {
		q.terms = termsOf(spec)
	}
	l.epoch++
	l.Changes++
	l.Reliefs++
}

// Resize takes a change in a node's allocatable resources.
func (l *Ledger) Resize(before, after v1.ResourceList) {
	if !cluster.SameResources(before, after) {
		l.capacity.Add(cluster.AmountsOf(before).Demand(), -1)
		l.capacity.Add(cluster.AmountsOf(after).Demand(), 1)
		l.epoch++
		l.Changes++
		// Only the limit of a queue that is not reclaimable goes by the cluster's size.
		for _, q := range l.queues {
			if !q.reclaimable {
				l.Reliefs++
				break
			}
		}
	}
}

// State is how a pod counts in its queue.
type State uint8

// The states of a Charge.
const (
	Promised State = iota
	Held
	Leaving
	// Abroad is bound by another instance. It counts only toward the cap.
	Abroad
)

// Charge is what one pod adds to a queue. The zero Charge adds nothing.
type Charge struct {
	Queue    *Queue
	Request  *cluster.Request
	Priority int32
	State    State
}

// Replace books one charge in place of another.
func (l *Ledger) Replace(before, after Charge) {
	if before == after {
		return
	}
	l.Changes++
	if before.Queue != nil {
		before.book(-1)
		if after.Queue != before.Queue || after.Request != before.Request {
			l.Reliefs++
		}
	}
	if after.Queue != nil {
		after.book(1)
	}
}

func (c Charge) book(sign int) {
	q, demand := c.Queue, c.Request.Demand
	q.standingAt = 0
	switch c.State {
	case Promised:
		q.promised.Add(demand, int64(sign))
		return
	case Abroad:
		q.abroad.Add(demand, int64(sign))
		return
	}
	q.held.Add(demand, int64(sign))
	if c.State == Leaving {
		q.leaving.Add(demand, int64(sign))
	}
	if q.priorities[c.Priority] += sign; q.priorities[c.Priority] == 0 {
		delete(q.priorities, c.Priority)
	}
}
