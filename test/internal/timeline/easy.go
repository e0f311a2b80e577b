package timeline

import (
	"cmp"
	"slices"
	"time"
)

// backfill starts the tasks that cannot delay the first one, which does not fit:
// those that end before it is due, and those that keep out of its way.
func (b *baseline) backfill() {
	due, spare := b.reserve(b.waiting[0])
	aside := make(room, len(b.free))
	narrow := func() {
		for node := range aside {
			aside[node] = min(b.free[node], spare[node])
		}
	}
	narrow()
	b.waiting = slices.DeleteFunc(b.waiting, func(t *task) bool {
		switch inTime := t.estimate != never && b.now+t.estimate <= due; {
		case inTime && b.startIn(b.free, t):
		case !inTime && b.startIn(aside, t):
			spare.add(t.nodes, -t.gpus)
		default:
			return false
		}
		narrow()
		return true
	})
}

// reserve ends the running tasks on paper until head fits, and places it. It returns
// that time, and the room that is then left beside it.
func (b *baseline) reserve(head *task) (due time.Duration, spare room) {
	spare = slices.Clone(b.free)
	byEnd := slices.Clone(b.running)
	slices.SortStableFunc(byEnd, func(x, y *task) int { return cmp.Compare(x.expectedEnd(), y.expectedEnd()) })
	for _, t := range byEnd {
		// Tasks that end at the same known time all count.
		if end := t.expectedEnd(); (end > due || end == never) && spare.fits(head.shape) {
			break
		}
		due = t.expectedEnd()
		spare.add(t.nodes, t.gpus)
	}
	// Of equal nodes it takes those that are busy now, which leaves the idle ones to others.
	spare.add(spare.fullest(head.shape, b.free), -head.gpus)
	return due, spare
}

func (t *task) expectedEnd() time.Duration {
	if t.estimate == never {
		return never
	}
	return t.start + t.estimate
}
