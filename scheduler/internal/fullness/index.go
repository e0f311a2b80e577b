// Package fullness indexes the nodes by their size and by what they have given
// out. Those decide whether a pod has room and what the resource scores are, and
// how well it packs whole GPUs, so one index finds any pod's best node without a visit to each.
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
	// parts have the nodes of each site, and partOf says in which one a node is. They are as of a version of the sites.
	parts   []part
	partOf  nodeset.Array[nodeset.ID, uint8]
	sites   Sites
	version int
	gauges  []*gauge
	// unbounded are the nodes that are not in the tree, because their scores may overflow.
	unbounded nodeset.Set

	point []uint64 // scratch
}

// Sites part the nodes as searches are likely to. A search of a few sites then wastes no step on the better nodes of the rest.
type Sites interface {
	// SiteOf may change with a node's object, or with SitesVersion.
	SiteOf(nodeset.ID) int
	SitesVersion() int
}

// maxParts bounds what a search of all nodes pays for the sites. Further sites share a part.
const maxParts = 16

type part struct {
	tree
	nodes nodeset.List
}

// New returns an index for the scores of a profile. It packs GPUs if the profile does, and the cluster has any by now.
func New(c *cluster.Cluster, profile *upstream.Profile, sites Sites) *Index {
	return &Index{cluster: c, scoring: newScoring(profile, profile.Packs && c.HasGPUs()), parts: make([]part, 1), sites: sites}
}

// Packs reports whether the scores pack GPUs.
func (ix *Index) Packs() bool { return ix.scoring.packs }

// CatchUp takes in the changes since it was last called.
func (ix *Index) CatchUp() {
	now, nodes := ix.cluster.Now(), ix.cluster.Slots()
	version := ix.sites.SitesVersion()
	if now == ix.cursor && version == ix.version {
		return
	}
	changes, ok := ix.cluster.Since(ix.cursor)
	if ix.cursor = now; !ok || version != ix.version {
		ix.version = version
		for _, n := range nodes {
			ix.update(n)
		}
	}
	last := cluster.NodeID(-1)
	for _, change := range changes {
		if change.Node != last && (change.LabelGroup != nil || change.Kind == cluster.NodeChanged || change.Kind == cluster.DevicesChanged) {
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
	was, now, found := ix.partOf.At(n.ID), uint8(ix.sites.SiteOf(n.ID)%maxParts), n.Exists() && bounded
	if was != now || !found {
		ix.parts[was].remove(n.ID)
		ix.parts[was].nodes.Put(n.ID, false)
	}
	if !found {
		return
	}
	for len(ix.parts) <= int(now) {
		ix.parts = append(ix.parts, part{})
	}
	*ix.partOf.Ref(n.ID) = now
	ix.parts[now].put(n.ID, point)
	ix.parts[now].nodes.Put(n.ID, true)
}

// Unbounded returns the nodes that a Search does not find.
func (ix *Index) Unbounded() nodeset.Set {
	ix.CatchUp()
	return ix.unbounded
}
