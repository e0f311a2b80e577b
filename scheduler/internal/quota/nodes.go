package quota

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Node is what the tree knows of one. Its zero value is no node.
type Node struct {
	Exists bool
	Labels labels.Set
	// Capacity is what it adds to the cluster that the queues share.
	Capacity resources.Demand
	// InService is set if it takes ordinary work, so that guarantees can be met on it.
	InService bool
}

type nodes struct {
	byID         map[nodeset.ID]Node
	shared       resources.Demand
	siteOf       nodeset.Array[nodeset.ID, *site]
	sites        map[string]*site
	sitesVersion int
	// pools are by their keys. guaranteedPools are those in which any queue has a guarantee.
	pools           map[string]*Pool
	guaranteedPools []*Pool
}

func newNodes() nodes { return nodes{byID: map[nodeset.ID]Node{}, sites: map[string]*site{}} }

// InService reports whether a node is.
func (t *Tree) InService(id nodeset.ID) bool { return t.byID[id].InService }

// SetNode adds, updates or removes a node. Its pods may have to be charged anew.
func (t *Tree) SetNode(id nodeset.ID, n Node) {
	was, site := t.byID[id], t.siteOf.At(id)
	t.countNode(id, was, -1)
	if t.byID[id] = n; !n.Exists {
		delete(t.byID, id)
	}
	t.locate(id, n)
	t.countNode(id, n, 1)
	if site != t.siteOf.At(id) || was.InService != n.InService || !slices.Equal(was.Capacity, n.Capacity) {
		t.resized()
	}
}

// SetShared takes the devices that are on no one node.
func (t *Tree) SetShared(capacity resources.Demand) {
	if !slices.Equal(t.shared, capacity) {
		t.countCapacity(t.shared, true, -1)
		t.countCapacity(capacity, true, 1)
		t.shared = capacity
		t.resized()
	}
}

func (t *Tree) resized() {
	t.epoch++
	t.changes.Shares, t.changes.Resized, t.changes.Relieved = true, true, t.changes.Relieved || t.guarantees
}

func (t *Tree) countNode(id nodeset.ID, n Node, sign int64) {
	t.countCapacity(t.ChargeOn(id, n.Capacity), n.InService, sign)
}

func (t *Tree) countCapacity(capacity resources.Demand, offered bool, sign int64) {
	for _, s := range capacity {
		if s.Name == resources.GPUs {
			continue
		}
		l := t.root.line(s.Name)
		if l.capacity.add(s.Amount, sign); offered {
			l.offered.add(s.Amount, sign)
		}
	}
}

// locate puts a node in its pools.
func (t *Tree) locate(id nodeset.ID, n Node) {
	var pools []*Pool
	for _, p := range t.pools {
		in := n.Exists && p.selector.Matches(n.Labels)
		if p.Nodes.Put(id, in); in && len(p.counted) > 0 {
			pools = append(pools, p)
		}
	}
	was, now := t.siteOf.At(id), t.siteIn(distinct(pools))
	if *t.siteOf.Ref(id) = now; now != nil {
		now.nodes++
	}
	if was != nil {
		if was.nodes--; was.nodes == 0 {
			delete(t.sites, was.key)
		}
	}
}

func (t *Tree) siteIn(pools []*Pool) *site {
	if len(pools) == 0 {
		return nil
	}
	var key strings.Builder
	for _, p := range pools {
		key.WriteString(p.key)
	}
	if t.sites[key.String()] == nil {
		t.sites[key.String()] = &site{key: key.String(), number: len(t.sites) + 1, pools: pools, charges: map[*resources.Scalar]resources.Demand{}}
	}
	return t.sites[key.String()]
}

func (t *Tree) replacePools(pools map[string]*Pool) {
	for id, n := range t.byID {
		t.countNode(id, n, -1)
	}
	t.pools = pools
	t.sitesVersion++
	t.siteOf.Clear()
	clear(t.sites)
	for id, n := range t.byID {
		t.locate(id, n)
		t.countNode(id, n, 1)
	}
}

// SiteOf returns a number that the nodes in the same pools share.
func (t *Tree) SiteOf(id nodeset.ID) int {
	if s := t.siteOf.At(id); s != nil {
		return s.number
	}
	return 0
}

// SitesVersion changes when the pools do.
func (t *Tree) SitesVersion() int { return t.sitesVersion }

// Overlap reports whether any node is in two pools.
func (t *Tree) Overlap() bool {
	for _, s := range t.sites {
		if len(s.pools) > 1 {
			return true
		}
	}
	return false
}
