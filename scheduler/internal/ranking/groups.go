package ranking

import (
	"iter"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// groups holds the nodes that have room, by signature. Each is in a level of its group, or in a pool.
type groups struct {
	all   []*group
	byKey map[string]*group
	last  *group   // the one that named returned last
	spare []*group // those from before the last reset

	links  nodeset.Array[cluster.NodeID, link]
	linked int
	pools  []*pool
	// members are the nodes of all groups, and pooled those in a pool.
	members, pooled nodeset.Set
}

// group is the nodes with one signature, which encodes all inputs to the rules and the scaled scores.
type group struct {
	// sample is any of its nodes, or noSample since that one left.
	sample cluster.NodeID
	// These hold for one decision. A group contends if it is open, and no other has precedence.
	open, contends bool
	raw            rawScores
	// bonus is the sum of the scaled scores, of which preference is a part.
	bonus, preference int64

	levels []*level // by rising score
	scores []int64  // those of the levels, to search without a cache miss for each
	pools  []*pool
	size   int

	signature string
	index     int
	// follower is the group that was looked up after this one last time, and is the guess for next time.
	follower *group
}

const noSample cluster.NodeID = -1

// level is the nodes of a group with one score, in a ring. A node that changes
// goes to the back, so ties take turns.
type level struct {
	group *group
	score int64
	first cluster.NodeID
}

type link struct {
	level      *level // nil for a node that is in no level
	prev, next cluster.NodeID
}

// pool is nodes of a group that have not been scored. One that changes leaves it.
type pool struct {
	group *group
	// nodes also has those that have left.
	nodes nodeset.List
	size  int
	// ceiling is at least the score of each.
	ceiling int64
}

// top is nil if all nodes of the group are in pools.
func (g *group) top() *level {
	if len(g.levels) == 0 {
		return nil
	}
	return g.levels[len(g.levels)-1]
}

func (gs *groups) reset() {
	gs.links.Clear()
	gs.members.Clear()
	gs.pooled.Clear()
	gs.all, gs.spare = gs.spare[:0], gs.all
	gs.byKey, gs.last, gs.pools, gs.linked = map[string]*group{}, nil, gs.pools[:0], 0
}

// of returns a node's group, or nil.
func (gs *groups) of(id cluster.NodeID) *group {
	if l := gs.links.At(id).level; l != nil {
		return l.group
	}
	if p := gs.poolOf(id); p != nil {
		return p.group
	}
	return nil
}

func (gs *groups) poolOf(id cluster.NodeID) *pool {
	if !gs.pooled.Has(id) {
		return nil
	}
	return gs.pools[slices.IndexFunc(gs.pools, func(p *pool) bool { return p.nodes.Has(id) })]
}

// resample gives a group a sample, if it has none.
func (gs *groups) resample(g *group) {
	if g.sample != noSample {
		return
	}
	for g.sample = range gs.nodesOf(g) {
		break
	}
}

func (gs *groups) nodesOf(g *group) iter.Seq[cluster.NodeID] {
	return func(yield func(cluster.NodeID) bool) {
		for _, l := range g.levels {
			for id, more := l.first, true; more; more = id != l.first {
				if !yield(id) {
					return
				}
				id = gs.links.At(id).next
			}
		}
		for _, p := range g.pools {
			for id := range p.nodes.Within(gs.pooled, 0) {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// named returns the group for a signature. A node must be put in it at once.
func (gs *groups) named(signature []byte) *group {
	// Nodes tend to come in a pattern of groups that repeats, and a guess is cheaper than a hash.
	if last := gs.last; last != nil && last.follower != nil && last.follower.size > 0 && last.follower.signature == string(signature) {
		gs.last = last.follower
		return gs.last
	}
	g := gs.byKey[string(signature)]
	if g == nil {
		g = gs.newGroup()
		g.signature, g.index = string(signature), len(gs.all)
		gs.byKey[g.signature] = g
		gs.all = append(gs.all, g)
	}
	if gs.last != nil {
		gs.last.follower = g
	}
	gs.last = g
	return g
}

func (gs *groups) newGroup() *group {
	last := len(gs.spare) - 1
	if last < 0 {
		return &group{sample: noSample}
	}
	g := gs.spare[last]
	*g, gs.spare = group{sample: noSample, levels: g.levels[:0], scores: g.scores[:0], pools: g.pools[:0]}, gs.spare[:last]
	return g
}

// addPool gives a group nodes that are in none yet.
func (gs *groups) addPool(p *pool) {
	g := p.group
	g.size, g.pools, gs.pools = g.size+p.size, append(g.pools, p), append(gs.pools, p)
	gs.members.AddList(p.nodes)
	gs.pooled.AddList(p.nodes)
}

// dissolve moves a pool's nodes to their levels, beginning at start.
func (gs *groups) dissolve(p *pool, start cluster.NodeID, score func(cluster.NodeID) int64) {
	for id := range p.nodes.Within(gs.pooled, start) {
		gs.link(id, p.group, score(id))
	}
	gs.pooled.DropList(p.nodes)
	gs.dropPool(p)
}

func (gs *groups) dropPool(p *pool) {
	is := func(other *pool) bool { return other == p }
	gs.pools, p.group.pools = slices.DeleteFunc(gs.pools, is), slices.DeleteFunc(p.group.pools, is)
}

// put moves a node to the back of a level, wherever it was.
func (gs *groups) put(id cluster.NodeID, g *group, score int64) {
	g.size++ // first, so that the group outlives the node's removal from it
	gs.remove(id)
	gs.members.Put(id, true)
	gs.link(id, g, score)
}

func (gs *groups) link(id cluster.NodeID, g *group, score int64) {
	gs.linked++
	i, found := slices.BinarySearch(g.scores, score)
	if !found {
		g.levels = slices.Insert(g.levels, i, &level{group: g, score: score, first: id})
		g.scores = slices.Insert(g.scores, i, score)
		*gs.links.Ref(id) = link{level: g.levels[i], prev: id, next: id}
		return
	}
	l := g.levels[i]
	first := gs.links.Ref(l.first)
	*gs.links.Ref(id) = link{level: l, prev: first.prev, next: l.first}
	gs.links.Ref(first.prev).next, first.prev = id, id
}

// remove takes a node out of its group, if it is in one.
func (gs *groups) remove(id cluster.NodeID) {
	if !gs.members.Has(id) {
		return
	}
	gs.members.Put(id, false)
	var g *group
	if p := gs.poolOf(id); p == nil {
		g = gs.unlink(id)
	} else {
		gs.pooled.Put(id, false)
		if g, p.size = p.group, p.size-1; p.size == 0 {
			gs.dropPool(p)
		}
	}
	if g.sample == id {
		g.sample = noSample
	}
	if g.size--; g.size == 0 {
		last := gs.all[len(gs.all)-1]
		gs.all[g.index], last.index = last, g.index
		gs.all = gs.all[:len(gs.all)-1]
		delete(gs.byKey, g.signature)
		g.follower = nil // or removed groups could keep one another in memory
	}
}

func (gs *groups) unlink(id cluster.NodeID) *group {
	gs.linked--
	at := gs.links.Ref(id)
	l, g := at.level, at.level.group
	at.level = nil
	if at.next == id {
		i, _ := slices.BinarySearch(g.scores, l.score)
		g.levels, g.scores = slices.Delete(g.levels, i, i+1), slices.Delete(g.scores, i, i+1)
		return g
	}
	gs.links.Ref(at.prev).next, gs.links.Ref(at.next).prev = at.next, at.prev
	if l.first == id {
		l.first = at.next
	}
	return g
}
