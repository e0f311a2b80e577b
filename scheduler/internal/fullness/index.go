// Package fullness indexes the nodes by their size and by what they have given
// out. Those decide whether a pod has room and what the resource scores are, so
// one index finds any pod's best node without a visit to each.
package fullness

import (
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Index follows the cluster's log, when it is asked something.
type Index struct {
	cluster *cluster.Cluster
	cursor  cluster.Cursor
	scoring scoring
	tree    tree
	gauges  []*gauge
	// unbounded are the nodes that are not in the tree, because their scores may overflow.
	unbounded nodeset.Set

	point []uint64 // scratch
}

// New returns an index for the scores of a profile.
func New(c *cluster.Cluster, profile *upstream.Profile) *Index {
	return &Index{cluster: c, scoring: newScoring(profile)}
}

// CatchUp takes in the changes since it was last called.
func (ix *Index) CatchUp() {
	now, nodes := ix.cluster.Now(), ix.cluster.Slots()
	if now == ix.cursor {
		return
	}
	changes, ok := ix.cluster.Since(ix.cursor)
	ix.cursor = now
	if !ok {
		for _, n := range nodes {
			ix.update(n)
		}
	}
	last := cluster.NodeID(-1)
	for _, change := range changes {
		if change.Node != last && (change.LabelGroup != nil || change.Kind == cluster.NodeChanged) {
			last = change.Node
			ix.update(nodes[last])
		}
	}
}

func (ix *Index) update(n *cluster.Node) {
	for _, g := range ix.gauges {
		g.update(n)
	}
	point, bounded := appendPoint(ix.point[:0], ix.scoring.axes, &n.Usage)
	ix.point = point
	ix.unbounded.Put(n.ID, !bounded)
	if n.Exists() && bounded {
		ix.tree.put(n.ID, point)
	} else {
		ix.tree.remove(n.ID)
	}
}

// Unbounded returns the nodes that a Search does not find.
func (ix *Index) Unbounded() nodeset.Set {
	ix.CatchUp()
	return ix.unbounded
}
