package fullness

import (
	"cmp"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// fewNodes are quicker to score than to find in the tree.
const fewNodes = 16

// Search looks for the node with the highest score. Of nodes that tie it takes the
// emptier, and of those that are alike, the first from Start.
type Search struct {
	Scorer *Scorer
	Start  nodeset.ID
	// Penalty, if set, is taken off a node's score. It is never negative.
	Penalty func(nodeset.ID) int64
	// Steps is how many more branches and nodes may be looked at. If it falls below 0, the result is void.
	Steps int

	// Least is the score that a node must reach. It rises to one above that of the node found.
	Least int64
	Node  nodeset.ID
	Found bool

	ix    *Index
	among nodeset.Set
	extra int64
}

// Ceiling is at least the score of every node that a Search can find.
func (ix *Index) Ceiling(s *Scorer) int64 {
	ix.CatchUp()
	ceiling := int64(None)
	for i := range ix.parts {
		if root := ix.parts[i].root; root != nil {
			ceiling = max(ceiling, ix.boundOf(root, s))
		}
	}
	return ceiling
}

// Run searches nodes that all have room, and that all get an extra score.
func (ix *Index) Run(s *Search, among nodeset.Set, extra int64) {
	s.ix, s.among, s.extra = ix, among, extra
	if among.Len() > fewNodes {
		s.visitParts()
		return
	}
	for id := range among.From(s.Start) {
		s.offer(id, s.Scorer.Score(&ix.cluster.Slots()[id].Usage)+extra)
	}
}

// visitParts begins with the one that promises most.
func (s *Search) visitParts() {
	type start struct {
		root  *branch
		bound int64
	}
	s.ix.CatchUp()
	starts := make([]start, 0, maxParts)
	for i := range s.ix.parts {
		if p := &s.ix.parts[i]; p.nodes.Meets(s.among) {
			starts = append(starts, start{p.root, s.ix.boundOf(p.root, s.Scorer)})
		}
	}
	slices.SortStableFunc(starts, func(a, b start) int { return cmp.Compare(b.bound, a.bound) })
	for _, from := range starts {
		s.visit(from.root, from.bound)
	}
}

// boundOf is exact for a leaf.
func (ix *Index) boundOf(b *branch, s *Scorer) int64 {
	if b.isLeaf() {
		return s.Score(&ix.cluster.Slots()[b.nodes.First()].Usage)
	}
	return s.bound(b.box)
}

func (s *Search) visit(b *branch, bound int64) {
	if bound == None || bound+s.extra < s.Least || s.Steps < 0 {
		return
	}
	if b.isLeaf() {
		s.visitNodes(b.nodes, bound+s.extra)
		return
	}
	s.Steps -= 2
	first, second := b.sides[0], b.sides[1]
	high, low := s.ix.boundOf(first, s.Scorer), s.ix.boundOf(second, s.Scorer)
	if high < low {
		first, second, high, low = second, first, low, high
	}
	s.visit(first, high)
	s.visit(second, low)
}

func (s *Search) visitNodes(nodes nodeset.List, score int64) {
	for id := range nodes.Within(s.among, s.Start) {
		if s.offer(id, score); s.Least > score || s.Steps < 0 {
			return
		}
	}
}

func (s *Search) offer(id nodeset.ID, score int64) {
	s.Steps--
	if s.Penalty != nil {
		score -= s.Penalty(id)
	}
	if score >= s.Least {
		s.Node, s.Found, s.Least = id, true, score+1
	}
}
