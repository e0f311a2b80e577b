package pending

import (
	"cmp"
	"slices"
)

// lanes holds the active groups, in a heap for each queue that has any.
type lanes[W any] struct {
	compare func(a, b string) int
	all     []*lane[W]
}

type lane[W any] struct {
	heap[*Group[W]]
	// queue is empty in the lane of the groups that go first of all.
	queue string
}

func laneOf[W any](g *Group[W]) string {
	if g.Urgency == FirstOfAll {
		return ""
	}
	return g.Queue
}

func (ls *lanes[W]) find(g *Group[W]) int {
	queue := laneOf(g)
	return slices.IndexFunc(ls.all, func(l *lane[W]) bool { return l.queue == queue })
}

func (ls *lanes[W]) push(g *Group[W]) {
	i := ls.find(g)
	if i < 0 {
		i = len(ls.all)
		groups := heap[*Group[W]]{before: (*Group[W]).ahead, index: func(g *Group[W]) *int { return &g.index }}
		ls.all = append(ls.all, &lane[W]{groups, laneOf(g)})
	}
	ls.all[i].push(g)
}

func (ls *lanes[W]) fix(g *Group[W]) { ls.all[ls.find(g)].fix(g) }

func (ls *lanes[W]) remove(g *Group[W]) {
	i := ls.find(g)
	ls.all[i].remove(g)
	if len(ls.all[i].items) == 0 {
		ls.all = slices.Delete(ls.all, i, i+1)
	}
}

func (ls *lanes[W]) next() *Group[W] {
	if len(ls.all) == 0 {
		return nil
	}
	return slices.MinFunc(ls.all, ls.order).items[0]
}

func (ls *lanes[W]) order(a, b *lane[W]) int {
	switch {
	case a.queue == "":
		return -1
	case b.queue == "":
		return 1
	case a.items[0].ahead(b.items[0]):
		return cmp.Or(ls.compare(a.queue, b.queue), -1)
	default:
		return cmp.Or(ls.compare(a.queue, b.queue), 1)
	}
}
