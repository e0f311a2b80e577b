package share

import (
	"cmp"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// standing decides whose turn it is.
type standing struct {
	// owed is set while the queue has less than it is guaranteed.
	owed  bool
	share float64
}

// Compare is negative if it is a's turn before b's. Queues short of their
// guarantee go first, and then the one with the smaller weighted dominant share.
func (l *Ledger) Compare(a, b *Queue) int {
	x, y := l.standingOf(a), l.standingOf(b)
	switch {
	case x.owed && !y.owed:
		return -1
	case y.owed && !x.owed:
		return 1
	default:
		return cmp.Compare(x.share, y.share)
	}
}

func (l *Ledger) standingOf(q *Queue) standing {
	if q.standingAt != l.epoch {
		q.standingAt, q.standing = l.epoch, standing{owed: len(q.guarantee) > 0, share: l.shareWith(q, nil)}
		for name, guarantee := range q.guarantee {
			q.standing.owed = q.standing.owed && q.staying(name) < guarantee
		}
	}
	return q.standing
}

// shareWith returns the largest part that a queue would hold of any of the
// cluster's resources after a change, divided by its weight.
func (l *Ledger) shareWith(q *Queue, change cluster.Amounts) float64 {
	var share float64
	for name, capacity := range l.capacity {
		share = max(share, float64(q.staying(name)+change[name])/float64(capacity))
	}
	return share / q.weight
}

// Claim is a queue's case for taking room back from others, for one pod or gang.
//
// Each eviction that it allows either fills a guarantee and breaks none, or
// narrows the gap between two shares without reversing it. So evictions end.
type Claim struct {
	ledger *Ledger
	queue  *Queue
	// These describe the queue with the demand placed.
	withinGuarantee bool
	share           float64
}

// Claim returns a queue's claim for a demand, or nil if it has none on any queue.
func (l *Ledger) Claim(q *Queue, demand cluster.Demand) *Claim {
	if !l.Contested() {
		return nil
	}
	gain := cluster.Amounts{}
	gain.Add(demand, 1)
	// Its own victims count until they are gone. A gang that is preempted whole frees
	// more than was needed, and that room is the queue's to use before another's.
	for name, amount := range q.leaving {
		gain[name] += amount
	}
	c := &Claim{ledger: l, queue: q, share: l.shareWith(q, gain)}
	for _, s := range demand {
		if guarantee, ok := q.guarantee[s.Name]; ok {
			if c.withinGuarantee = q.committed(s.Name)+s.Amount <= guarantee; !c.withinGuarantee {
				break
			}
		}
	}
	for _, other := range l.queues {
		if len(other.held) > 0 && c.Covers(other, nil) {
			return c
		}
	}
	return nil
}

// Covers reports whether the claim lets a queue's holdings change by loss, whose amounts are negative.
func (c *Claim) Covers(from *Queue, loss cluster.Amounts) bool {
	if from == c.queue || !from.reclaimable || !from.keepsGuarantee(loss) {
		return false
	}
	return c.withinGuarantee || c.share < c.ledger.standingOf(from).share && c.share <= c.ledger.shareWith(from, loss)
}

// keepsGuarantee reports whether a loss touches no guaranteed resource, or
// leaves the guarantee met in one that it touches.
func (q *Queue) keepsGuarantee(loss cluster.Amounts) bool {
	keeps := true
	for name, guarantee := range q.guarantee {
		if loss[name] != 0 {
			if keeps = q.staying(name)+loss[name] >= guarantee; keeps {
				break
			}
		}
	}
	return keeps
}
