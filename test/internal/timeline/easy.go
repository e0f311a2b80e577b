package timeline

import (
	"cmp"
	"slices"
	"time"
)

// backfill starts the tasks that cannot delay the first one, which does not fit:
// those that end by the time that it is due, and those that keep off its nodes.
func (b *baseline) backfill() {
	due, held := b.reserve(b.waiting[0])
	elsewhere := b.free.without(held)
	b.waiting = slices.DeleteFunc(b.waiting, func(t *task) bool {
		part := elsewhere
		if t.estimate != never && b.now+t.estimate <= due {
			part = b.free
		}
		if !b.startIn(part, t) {
			return false
		}
		elsewhere = b.free.without(held)
		return true
	})
}

// reserve ends the running tasks on paper until head fits, and returns that time and its nodes.
// Tasks with no estimate go last, the oldest first.
func (b *baseline) reserve(head *task) (due time.Duration, nodes []int) {
	free := slices.Clone(b.free)
	byEnd := slices.Clone(b.running)
	slices.SortStableFunc(byEnd, func(x, y *task) int { return cmp.Compare(x.expectedEnd(), y.expectedEnd()) })
	for ; !free.fits(head.shape); byEnd = byEnd[1:] {
		due = byEnd[0].expectedEnd()
		free.add(byEnd[0].nodes, byEnd[0].gpus)
	}
	return due, free.fullest(head.shape)
}

func (t *task) expectedEnd() time.Duration {
	if t.estimate == never {
		return never
	}
	return t.start + t.estimate
}
