package quota

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// presentWeight is how much what a queue holds now counts beside its past use. It is as if that were
// kept for a quarter of a half-life, so that the first turns of a queue with no past do not take all.
const presentWeight = 0.16

// sameUse is the part by which equal use may differ through rounding. Equals would otherwise keep changing places.
const sameUse = 1e-9

// Standing decides a queue's turn among its siblings.
type Standing struct {
	// Owed is set while the queue has less than it is guaranteed.
	Owed bool
	// Share is the weighted dominant share of what it holds, and Use that of its use over time.
	Share, Use float64
}

// Compare puts first a queue that is short of its guarantee, and then the one that has used less.
func (s Standing) Compare(other Standing) int {
	switch {
	case s.Owed && !other.Owed:
		return -1
	case other.Owed && !s.Owed:
		return 1
	case math.Abs(s.Use-other.Use) <= sameUse*max(s.Use, other.Use):
		return 0
	default:
		return cmp.Compare(s.Use, other.Use)
	}
}

// Standing returns the zero value for a nil Account.
func (a *Account) Standing() Standing {
	if a == nil {
		return Standing{}
	}
	t := a.tree
	if a.standingAt == t.epoch {
		return a.standing
	}
	if a.recalledAt != t.epoch {
		a.recall()
	}
	var s Standing
	met := false
	for _, l := range a.ordered {
		staying := l.staying()
		s.Owed, met = s.Owed || staying < l.guarantee, met || l.guarantee > 0 && staying >= l.guarantee
		if capacity := l.sharedCapacity(); capacity > 0 {
			s.Share = max(s.Share, float64(staying)/capacity)
			s.Use = max(s.Use, (presentWeight*float64(staying)+(1-presentWeight)*l.recent)/capacity)
		}
	}
	a.standing, a.standingAt = Standing{s.Owed && !met, s.Share / a.weight, s.Use / a.weight}, t.epoch
	return a.standing
}

// sharedCapacity is 0 in a pool, which has no share of its own.
func (l *line) sharedCapacity() float64 {
	if l.pooled {
		return 0
	}
	return float64(l.root.capacity.value())
}

// shareOf returns the largest part that some amounts are of any of the cluster's resources, divided by the queue's weight.
func (a *Account) shareOf(amount func(*line) int64) float64 {
	var share float64
	for _, l := range a.ordered {
		if capacity := l.sharedCapacity(); capacity > 0 {
			share = max(share, float64(amount(l))/capacity)
		}
	}
	return share / a.weight
}

// Turns returns the place of each queue in the order in which they would be served. Siblings that stand alike share one.
func (t *Tree) Turns() map[string]int64 {
	turns, place := make(map[string]int64, len(t.queues)), int64(0)
	// A guarantee comes before Volcano's priority, so a queue that is owed one counts with at least the highest beside it.
	var walk func(siblings []*Account, least int32)
	walk = func(siblings []*Account, least int32) {
		slices.SortStableFunc(siblings, compareTurns)
		highest := max(least, highestPriority(siblings))
		for i, a := range siblings {
			if i > 0 && (a.Inner() || siblings[i-1].Inner() || compareTurns(a, siblings[i-1]) != 0) {
				place++
			}
			floor := least
			if a.Standing().Owed {
				floor = highest
			}
			turns[a.Name] = place - int64(max(floor, a.Priority()))<<32
			walk(slices.Clone(a.children), floor)
		}
	}
	top := slices.Clone(t.root.children)
	if a := t.queues[v1alpha1.DefaultQueue]; !a.Defined() {
		top = append(top, a)
	}
	walk(top, math.MinInt32)
	return turns
}

func compareTurns(a, b *Account) int {
	if a.Standing().Owed && b.Standing().Owed && a.Priority() != b.Priority() {
		return cmp.Compare(b.Priority(), a.Priority())
	}
	return a.Standing().Compare(b.Standing())
}

// highestPriority takes in the queues below these too.
func highestPriority(accounts []*Account) (highest int32) {
	for _, a := range accounts {
		highest = max(highest, a.Priority(), highestPriority(a.children))
	}
	return highest
}

// Trails reports whether the queue has used less than another, where their paths part, and after
// a change would hold at most twice as much. That bounds the room that it can keep idle on these grounds.
func (a *Account) Trails(other *Account, change Change) bool {
	if !other.Exists() || a.Contains(other) || other.Contains(a) {
		return false
	}
	own, rival := a.apartFrom(other), other.apartFrom(a)
	for _, d := range change {
		own.countIn(d.Name)
	}
	ahead := rival.Standing()
	return own.Standing().Compare(ahead) < 0 && own.shareOf(func(l *line) int64 { return l.staying() + change.at(l) }) <= 2*max(ahead.Share, ahead.Use)
}

// apartFrom returns the highest account on the way up that does not contain another. It is nil if this one does.
func (a *Account) apartFrom(other *Account) (highest *Account) {
	for ; !a.Contains(other); a = a.parent {
		highest = a
	}
	return highest
}

// countIn has shareOf take in a resource of which the account holds nothing yet.
func (a *Account) countIn(name resources.Name) {
	if l := a.tree.root.lines[name]; l != nil && l.sharedCapacity() > 0 {
		a.line(name)
	}
}

// Priority is that of one of Volcano's queues, and otherwise 0.
func (a *Account) Priority() int32 {
	if !a.Defined() {
		return 0
	}
	return a.queue.Priority
}

// ReclaimsShare reports whether the queue evicts for its share by weight.
func (a *Account) ReclaimsShare() bool {
	return a != nil && a.ReclaimPolicy == v1alpha1.ReclaimFairShare
}

// Epoch changes whenever the Standing, Parent or Priority of a queue may have that TakeCharged does not yield.
func (t *Tree) Epoch() uint64 { return t.epoch }

// TakeCharged yields the queues that have been charged since the last call. That changes the Standing of those above them too.
func (t *Tree) TakeCharged() iter.Seq[*Account] { return take(&t.unordered, unordered) }
