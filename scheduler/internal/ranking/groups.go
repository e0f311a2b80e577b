package ranking

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// groups holds the nodes that have room, by signature and then by score.
type groups struct {
	links []link // by node
	all   []*group
	byKey map[string]*group
	last  *group // the one that named returned last
}

// group is the nodes with one signature, which encodes all inputs to the rules and the scaled scores.
type group struct {
	signature string
	levels    []*level // by rising score
	scores    []int64  // those of the levels, to search without a cache miss for each
	size      int
	index     int
	// follower is the group that was looked up after this one last time, and is the guess for next time.
	follower *group

	// These hold for one decision.
	raw   rawScores
	bonus int64
}

// level is the nodes of a group with one score, in a ring. A node that changes
// goes to the back, so ties take turns.
type level struct {
	group *group
	score int64
	first cluster.NodeID
}

type link struct {
	level      *level // nil for a node that has no room
	prev, next cluster.NodeID
}

func (g *group) top() *level { return g.levels[len(g.levels)-1] }

func (gs *groups) reset() {
	clear(gs.links)
	gs.all, gs.byKey, gs.last = nil, map[string]*group{}, nil
}

// of returns a node's group, or nil.
func (gs *groups) of(id cluster.NodeID) *group {
	if l := gs.links[id].level; l != nil {
		return l.group
	}
	return nil
}

// named returns the group for a signature. A node must be put in it at once.
func (gs *groups) named(signature []byte) *group {
	// Neighbours in a scan tend to repeat a pattern of groups, and a guess is cheaper than a hash.
	if last := gs.last; last != nil && last.follower != nil && last.follower.size > 0 && last.follower.signature == string(signature) {
		gs.last = last.follower
		return gs.last
	}
	g := gs.byKey[string(signature)]
	if g == nil {
		g = &group{signature: string(signature), index: len(gs.all)}
		gs.byKey[g.signature] = g
		gs.all = append(gs.all, g)
	}
	if gs.last != nil {
		gs.last.follower = g
	}
	gs.last = g
	return g
}

// put moves a node to the back of a level, wherever it was.
func (gs *groups) put(id cluster.NodeID, g *group, score int64) {
	g.size++ // first, so that the group outlives the node's removal from it
	gs.remove(id)

	i, found := slices.BinarySearch(g.scores, score)
	if !found {
		g.levels = slices.Insert(g.levels, i, &level{group: g, score: score, first: id})
		g.scores = slices.Insert(g.scores, i, score)
		gs.links[id] = link{level: g.levels[i], prev: id, next: id}
		return
	}
	l := g.levels[i]
	last := gs.links[l.first].prev
	gs.links[id] = link{level: l, prev: last, next: l.first}
	gs.links[last].next = id
	gs.links[l.first].prev = id
}

// remove takes a node out of its group, if it is in one.
func (gs *groups) remove(id cluster.NodeID) {
	at := gs.links[id]
	if at.level == nil {
		return
	}
	gs.links[id].level = nil
	g := at.level.group
	if at.next == id {
		i, _ := slices.BinarySearch(g.scores, at.level.score)
		g.levels, g.scores = slices.Delete(g.levels, i, i+1), slices.Delete(g.scores, i, i+1)
	} else {
		gs.links[at.prev].next, gs.links[at.next].prev = at.next, at.prev
		if at.level.first == id {
			at.level.first = at.next
		}
	}
	g.size--
	if g.size == 0 {
		last := gs.all[len(gs.all)-1]
		gs.all[g.index], last.index = last, g.index
		gs.all = gs.all[:len(gs.all)-1]
		delete(gs.byKey, g.signature)
		g.follower = nil // or removed groups could keep one another in memory
	}
}
