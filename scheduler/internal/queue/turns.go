package queue

import (
	"cmp"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// turns holds the active lines, in a heap for each Queue that has any.
type turns struct {
	ledger *share.Ledger
	lanes  []*lane
}

type lane struct {
	heap[*Line]

	share *share.Queue // nil for the urgent lines of all queues
}

func laneKey(l *Line) *share.Queue {
	if l.Urgent {
		return nil
	}
	return l.Share
}

func (t *turns) find(l *Line) int {
	key := laneKey(l)
	return slices.IndexFunc(t.lanes, func(x *lane) bool { return x.share == key })
}

func (t *turns) push(l *Line) {
	i := t.find(l)
	if i < 0 {
		i = len(t.lanes)
		t.lanes = append(t.lanes, &lane{heap[*Line]{before: (*Line).ahead}, laneKey(l)})
	}
	t.lanes[i].push(l)
}

func (t *turns) fix(l *Line) { t.lanes[t.find(l)].fix(l) }

func (t *turns) remove(l *Line) {
	i := t.find(l)
	if t.lanes[i].remove(l); len(t.lanes[i].items) == 0 {
		t.lanes = slices.Delete(t.lanes, i, i+1)
	}
}

func (t *turns) next() *Line {
	if len(t.lanes) == 0 {
		return nil
	}
	return slices.MinFunc(t.lanes, t.compare).items[0]
}

func (t *turns) compare(a, b *lane) int {
	switch {
	case a.share == nil:
		return -1
	case b.share == nil:
		return 1
	case a.items[0].ahead(b.items[0]):
		return cmp.Or(t.ledger.Compare(a.share, b.share), -1)
	default:
		return cmp.Or(t.ledger.Compare(a.share, b.share), 1)
	}
}
