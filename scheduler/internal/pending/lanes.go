package pending

import "github.com/stencil-scheduler/stencil/scheduler/internal/quota"

// lanes holds the active groups in a tree like that of the queues. Each lane knows whose
// turn it is below it, so a decision costs a step for each level, however many queues wait.
type lanes[W any] struct {
	accounts *quota.Tree
	// epoch is the accounts', as of which the lanes are linked.
	epoch uint64
	// urgent has the groups that go first of all.
	urgent  *lane[W]
	root    *lane[W]
	byQueue map[string]*lane[W]
	// busy have groups of their own. moved are those whose turn has yet to be worked out again.
	busy, moved []*lane[W]
}

type lane[W any] struct {
	queue   string
	account *quota.Account
	parent  *lane[W]
	groups  heap[*Group[W]]
	// children are those with a head, and sharers the ones among them that would evict for their share.
	children, sharers heap[*lane[W]]

	turn[W]
	index, sharerIndex, busyIndex int
	isMoved                       bool
}

// turn is how a lane stands among its siblings.
type turn[W any] struct {
	// head is the group that goes next below it, or nil. The fields that follow describe that one and its queue.
	head          *Group[W]
	place         place
	queuePriority int32
	reclaimsShare bool
	quota.Standing
}

func newLanes[W any](accounts *quota.Tree) lanes[W] {
	return lanes[W]{accounts: accounts, urgent: newLane[W](""), root: newLane[W](""), byQueue: map[string]*lane[W]{}}
}

func newLane[W any](queue string) *lane[W] {
	return &lane[W]{
		queue:    queue,
		groups:   heap[*Group[W]]{before: (*Group[W]).ahead, index: func(g *Group[W]) *int { return &g.index }},
		children: heap[*lane[W]]{before: (*lane[W]).goesBefore, index: func(l *lane[W]) *int { return &l.index }},
		sharers:  heap[*lane[W]]{before: (*lane[W]).holdsLess, index: func(l *lane[W]) *int { return &l.sharerIndex }},
	}
}

func (l *lane[W]) goesBefore(other *lane[W]) bool {
	// A guarantee comes before Volcano's priority, or it would only take that room back.
	if l.Owed == other.Owed && l.queuePriority != other.queuePriority {
		return l.queuePriority > other.queuePriority
	}
	if order := l.Compare(other.Standing); order != 0 {
		return order < 0
	}
	return l.place.ahead(other.place)
}

// holdsLess is goesBefore by what the queues hold now.
func (l *lane[W]) holdsLess(other *lane[W]) bool {
	if l.queuePriority == other.queuePriority && l.Owed == other.Owed && l.Share != other.Share {
		return l.Share < other.Share
	}
	return l.goesBefore(other)
}

// next returns the child whose turn it is, or nil. One that evicts for its share does not wait
// behind one that holds more, whatever they have used: it would only take that room back.
func (l *lane[W]) next() *lane[W] {
	if len(l.children.items) == 0 {
		return nil
	}
	first := l.children.items[0]
	if len(l.sharers.items) > 0 && l.sharers.items[0].holdsLess(first) {
		return l.sharers.items[0]
	}
	return first
}

// review works out a lane's turn, and moves it among its siblings.
func (l *lane[W]) review() {
	var now turn[W]
	if len(l.groups.items) > 0 {
		g := l.groups.items[0]
		now = turn[W]{head: g, place: g.place(), queuePriority: l.account.Priority(), reclaimsShare: l.account.ReclaimsShare()}
	} else if child := l.next(); child != nil {
		now = child.turn
	}
	if now.head != nil {
		now.Standing = l.account.Standing()
	}
	was := l.turn
	l.turn = now
	l.parent.children.update(l, was.head != nil, now.head != nil)
	l.parent.sharers.update(l, was.reclaimsShare, now.reclaimsShare)
}

func (ls *lanes[W]) push(g *Group[W]) {
	l := ls.urgent
	if g.Urgency != FirstOfAll {
		if l = ls.open(g.Queue); len(l.groups.items) == 0 {
			l.busyIndex, ls.busy = len(ls.busy), append(ls.busy, l)
		}
	}
	g.lane = l
	l.groups.push(g)
	ls.note(l)
}

func (ls *lanes[W]) fix(g *Group[W]) {
	g.lane.groups.fix(g)
	ls.note(g.lane)
}

func (ls *lanes[W]) remove(g *Group[W]) {
	l := g.lane
	g.lane = nil
	l.groups.remove(g)
	ls.note(l)
	if l == ls.urgent || len(l.groups.items) > 0 {
		return
	}
	last := ls.busy[len(ls.busy)-1]
	last.busyIndex, ls.busy[l.busyIndex] = l.busyIndex, last
	ls.busy = ls.busy[:len(ls.busy)-1]
	// A pod can name any queue, so the lanes of those that do not exist must not pile up.
	if l.account == nil {
		delete(ls.byQueue, l.queue)
		ls.catchUp()
	}
}

func (ls *lanes[W]) note(l *lane[W]) {
	if !l.isMoved && l != ls.urgent {
		l.isMoved, ls.moved = true, append(ls.moved, l)
	}
}

func (ls *lanes[W]) open(queue string) *lane[W] {
	l := ls.byQueue[queue]
	if l == nil {
		l = newLane[W](queue)
		ls.link(l)
	}
	return l
}

func (ls *lanes[W]) link(l *lane[W]) {
	l.account, l.parent, ls.byQueue[l.queue] = nil, ls.root, l
	if a := ls.accounts.Queue(l.queue); a.Exists() {
		l.account = a
	}
	if above := l.account.Parent(); above != nil {
		l.parent = ls.open(above.Name)
	}
}

func (ls *lanes[W]) next() *Group[W] {
	switch {
	case len(ls.urgent.groups.items) > 0:
		return ls.urgent.groups.items[0]
	case len(ls.busy) == 0:
		return nil
	case len(ls.busy) == 1:
		return ls.busy[0].groups.items[0]
	}
	ls.catchUp()
	return ls.root.next().head
}

func (ls *lanes[W]) catchUp() {
	if epoch := ls.accounts.Epoch(); epoch != ls.epoch {
		ls.epoch = epoch
		ls.relink()
	}
	for a := range ls.accounts.TakeCharged() {
		for ; a != nil; a = a.Parent() {
			if l := ls.byQueue[a.Name]; l != nil {
				ls.note(l)
				break
			}
		}
	}
	for _, moved := range ls.moved {
		moved.isMoved = false
		for l := moved; l != ls.root; l = l.parent {
			l.review()
		}
	}
	clear(ls.moved)
	ls.moved = ls.moved[:0]
}

// relink starts over from the busy lanes.
func (ls *lanes[W]) relink() {
	clear(ls.byQueue)
	ls.root, ls.moved = newLane[W](""), ls.moved[:0]
	for _, l := range ls.busy {
		l.turn, l.isMoved, ls.byQueue[l.queue] = turn[W]{}, false, l
		l.children.clear()
		l.sharers.clear()
	}
	for _, l := range ls.busy {
		ls.link(l)
		ls.note(l)
	}
}
