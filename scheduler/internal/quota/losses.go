package quota

import (
	"maps"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Loss is what a level loses.
type Loss struct {
	total, largest resources.Amounts
	// grounds are those of each job that goes for a guarantee. byShare is set if any goes for a share.
	grounds []Grounds
	byShare bool
}

// Losses are those of each level.
type Losses map[Level]*Loss

// Clone returns Losses that can be added to.
func (l Losses) Clone() Losses {
	clone := make(Losses, len(l))
	for level, loss := range l {
		clone[level] = &Loss{maps.Clone(loss.total), maps.Clone(loss.largest), slices.Clone(loss.grounds), loss.byShare}
	}
	return clone
}

func (l Losses) add(level Level, demand resources.Demand) *Loss {
	if l[level] == nil {
		l[level] = &Loss{total: resources.Amounts{}, largest: resources.Amounts{}}
	}
	l[level].total.Add(demand, 1)
	return l[level]
}

// ForShare adds work that goes for a share.
func (l Losses) ForShare(level Level, demand resources.Demand) { l.add(level, demand).byShare = true }

// ForGuarantee adds a job that goes for a guarantee: a pod, or a whole gang. Without grounds, it adds work that only goes along with one.
func (l Losses) ForGuarantee(level Level, job resources.Demand, grounds Grounds) {
	loss := l.add(level, job)
	if grounds == 0 {
		return
	}
	for _, s := range job {
		loss.largest[s.Name] = max(loss.largest[s.Name], s.Amount)
	}
	if !slices.Contains(loss.grounds, grounds) {
		loss.grounds = append(loss.grounds, grounds)
	}
}

// Allows reports whether the queues may lose all that. For a guarantee, a level must be beyond its own
// before each job goes, the largest last. So the last may take it below, or it could hide behind that one.
func (e *Entitlement) Allows(losses Losses) bool {
	for level, loss := range losses {
		from := e.lender(level.Queue)
		if from == nil || loss.byShare && !e.bySharing(level, func(a *Account) resources.Amounts { return losses.from(level, a) }) {
			return false
		}
		excess := func(name resources.Name) int64 {
			below := from.rankedBelow(level.Rank, name)
			return e.leastApart(from, name, func(l *line) int64 { return l.staying() - below - l.guarantee - losses.butLargest(level, l) })
		}
		valid := e.against(from, func(name resources.Name) bool {
			return from.isBeyond(name, func(pooled resources.Name) int64 { return loss.total[pooled] }, excess)
		})
		if slices.ContainsFunc(loss.grounds, func(g Grounds) bool { return g&valid == 0 }) {
			return false
		}
	}
	return true
}

// elsewhereIn reports whether another level is of another queue than this one, and in an account.
func (level Level) elsewhereIn(a *Account, other Level) bool {
	return other.Queue != level.Queue && a.Inner() && a.Contains(a.tree.queues[other.Queue])
}

// butLargest adds up what a line loses in a level and in other queues, without the largest job.
func (l Losses) butLargest(level Level, in *line) int64 {
	var sum, largest int64
	for other, loss := range l {
		if other == level || level.elsewhereIn(in.account, other) {
			sum, largest = sum+loss.total[in.name], max(largest, loss.largest[in.name])
		}
	}
	return sum - largest
}

// from adds up what an account loses in a level and those above it, and in other queues.
func (l Losses) from(level Level, in *Account) resources.Amounts {
	sum := resources.Amounts{}
	for other, loss := range l {
		if other.Queue == level.Queue && other.Rank >= level.Rank || level.elsewhereIn(in, other) {
			for name, amount := range loss.total {
				sum[name] += amount
			}
		}
	}
	return sum
}
