package fullness

import (
	"math"
	"math/bits"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

const (
	// maxSize is the largest amount that a float64 holds exactly, and whose scores cannot overflow.
	maxSize = 1 << 52
	// fullShare is the coordinate of a node that is full. A size's coordinate is its bits as
	// a float64, so a doubling of the size weighs as much as a sixteenth of the node.
	fullShare = 1 << 56
)

// appendPoint appends two coordinates for each axis: the share that is given out, and the size.
// Nodes at one point have the same resource scores for every pod.
func appendPoint(point []uint64, axes []axis, u *cluster.Usage) (_ []uint64, bounded bool) {
	for _, a := range axes {
		have := a.on(u)
		if have.Allocatable < 0 || have.Allocatable > maxSize || have.Requested < 0 {
			return point, false
		}
		var used float64
		if have.Allocatable > 0 {
			used = share(have.Requested, have.Allocatable)
		}
		point = append(point, uint64(used*fullShare), math.Float64bits(float64(have.Allocatable)))
	}
	return point, true
}

// tree is a crit-bit tree of points, whose coordinates take turns bit by bit. So a
// branch has nodes that are alike, and its shape does not depend on the order of changes.
type tree struct {
	root   *branch
	leafOf nodeset.Array[nodeset.ID, *branch]
	spare  []*branch
}

// branch is a leaf, with the nodes at one point, or else has two sides.
type branch struct {
	parent *branch
	sides  [2]*branch
	// fork is the first bit in which the sides differ.
	fork fork
	// box has, for each axis, the span of all nodes in the branch.
	box   []span
	point []uint64
	nodes nodeset.List
}

// span is the least and the most of the share that is given out, and of the share
// that one unit of the resource takes. That is infinite on a node that has none.
type span struct {
	leastUsed, mostUsed, leastUnit, mostUnit float64
}

// fork is one bit of a point.
type fork struct{ bit, coordinate int }

func (f fork) sideOf(point []uint64) uint64 { return point[f.coordinate] >> f.bit & 1 }

func (f fork) before(g fork) bool {
	return f.bit > g.bit || f.bit == g.bit && f.coordinate < g.coordinate
}

// forkOf returns the first bit in which two points differ, if any.
func forkOf(a, b []uint64) (f fork, differ bool) {
	f.bit = -1
	for i := range a {
		if bit := bits.Len64(a[i]^b[i]) - 1; bit > f.bit {
			f = fork{bit, i}
		}
	}
	return f, f.bit >= 0
}

func (b *branch) isLeaf() bool { return b.sides[0] == nil }

func (t *tree) put(id nodeset.ID, point []uint64) {
	if old := t.leafOf.At(id); old != nil && slices.Equal(old.point, point) {
		return
	}
	t.remove(id)
	leaf := t.leafAt(point)
	leaf.nodes.Put(id, true)
	*t.leafOf.Ref(id) = leaf
}

func (t *tree) leafAt(point []uint64) *branch {
	near := t.root
	if near == nil {
		t.root = t.newLeaf(point)
		return t.root
	}
	for !near.isLeaf() {
		near = near.sides[near.fork.sideOf(point)]
	}
	f, differ := forkOf(near.point, point)
	if !differ {
		return near
	}
	for near.parent != nil && f.before(near.parent.fork) {
		near = near.parent
	}
	leaf, join, side := t.newLeaf(point), t.newBranch(), f.sideOf(point)
	t.replace(near, join)
	join.fork, join.sides[side], join.sides[1-side], leaf.parent, near.parent = f, leaf, near, join, join
	join.box = append(join.box, near.box...)
	if join.fitBox() {
		join.parent.fitBoxes()
	}
	return leaf
}

func (t *tree) remove(id nodeset.ID) {
	leaf := t.leafOf.At(id)
	if leaf == nil {
		return
	}
	*t.leafOf.Ref(id) = nil
	if leaf.nodes.Put(id, false); len(leaf.nodes) > 0 {
		return
	}
	join := leaf.parent
	if join == nil {
		t.root = nil
		return
	}
	other := join.sides[1-join.fork.sideOf(leaf.point)]
	t.replace(join, other)
	other.parent.fitBoxes()
	t.spare = append(t.spare, leaf, join)
}

// replace hangs a branch where another is.
func (t *tree) replace(old, b *branch) {
	switch b.parent = old.parent; {
	case b.parent == nil:
		t.root = b
	case b.parent.sides[0] == old:
		b.parent.sides[0] = b
	default:
		b.parent.sides[1] = b
	}
}

func (t *tree) newBranch() *branch {
	last := len(t.spare) - 1
	if last < 0 {
		return &branch{}
	}
	b := t.spare[last]
	*b, t.spare = branch{box: b.box[:0], point: b.point[:0], nodes: b.nodes[:0]}, t.spare[:last]
	return b
}

func (t *tree) newLeaf(point []uint64) *branch {
	leaf := t.newBranch()
	leaf.point = append(leaf.point, point...)
	for pair := range slices.Chunk(point, 2) {
		used, unit := float64(pair[0])/fullShare, 1/math.Float64frombits(pair[1])
		leaf.box = append(leaf.box, span{used, used, unit, unit})
	}
	return leaf
}

// fitBoxes goes up from a branch, which may be nil, for as long as boxes change.
func (b *branch) fitBoxes() {
	for b != nil && b.fitBox() {
		b = b.parent
	}
}

func (b *branch) fitBox() (changed bool) {
	left, right := b.sides[0].box, b.sides[1].box
	for i := range b.box {
		x, y := &left[i], &right[i]
		both := span{min(x.leastUsed, y.leastUsed), max(x.mostUsed, y.mostUsed), min(x.leastUnit, y.leastUnit), max(x.mostUnit, y.mostUnit)}
		changed = changed || both != b.box[i]
		b.box[i] = both
	}
	return changed
}
