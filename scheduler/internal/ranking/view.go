package ranking

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
)

var (
	outOfScope       = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were outside the gang's topology domain")
	outsideShard     = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) belong to another shard")
	onlyOutsideShard = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) would fit but belong to another shard")
)

// View is how two units of one class can differ: in the nodes that they may use, the reservations that they heed, and their claims.
type View struct {
	Scope    Scope
	Claimant cluster.Claimant
	Supply   Supply
	// DeviceGPUs is how many GPUs the claims ask for.
	DeviceGPUs int64
	// Passed are nodes that Best has to pass over.
	Passed nodeset.Set
	// Order, if set, ranks the nodes by which of the Pools they are in.
	Pools []*nodeset.Set
	Order Order
}

// Order comes before all scores. A Trial knows nothing of it.
type Order interface {
	// Rank is higher for nodes to take first, and negative for those that must not be taken.
	Rank(cluster.NodeID) int
}

// Supply is what is known of the nodes for a pod's claims. A table is nil if the pod has none of
// that kind. It narrows and scores the nodes that Best chooses from, but a Trial knows nothing of it.
type Supply [supplyKinds]*supply.Table

// The kinds of Supply.
const (
	Volumes = iota
	Devices
	supplyKinds
)

// Opens reports whether no table is known to refuse a node.
func (s *Supply) Opens(id cluster.NodeID) bool { return s[Volumes].Opens(id) && s[Devices].Opens(id) }

// Scope narrows the candidates to the nodes of one domain. Spread and affinity
// still count the whole cluster. The zero Scope narrows nothing.
type Scope struct{ domain *topology.Domain }

// ScopeOf returns the zero Scope for nil, and for the root of a tree.
func ScopeOf(d *topology.Domain) Scope {
	if d == nil || d.Parent == nil {
		return Scope{}
	}
	return Scope{d}
}

// Narrows reports whether any node is left out.
func (s Scope) Narrows() bool { return s.domain != nil }

// String gives the domain's path.
func (s Scope) String() string { return s.domain.String() }

// Has reports whether a node that exists is a candidate.
func (s Scope) Has(n *cluster.Node) bool { return s.domain == nil || s.domain.Nodes.Has(n.ID) }

// Nodes returns the candidates. The set is the caller's.
func (s Scope) Nodes(c *cluster.Cluster) (nodes nodeset.Set) {
	if s.domain == nil {
		nodes.CopyFrom(c.Existing())
	} else {
		nodes.AddList(s.domain.Nodes)
		nodes.Keep(c.Existing())
	}
	return nodes
}

// maxIdlePools bounds those by which a ranking parts nodes though its view has no more use for them.
const maxIdlePools = 16

// setView changes the view, and regroups the nodes that this affects.
func (r *Ranking) setView(view View) {
	old := r.view
	r.view, r.view.Passed = view, slices.Clone(view.Passed)
	// Groups that stand keep their pools, or one that fills and empties by turns would have them made anew each time.
	if r.view.Pools = old.Pools; r.rules.outgrown || len(old.Pools) > len(view.Pools)+maxIdlePools {
		r.view.Pools, r.rules.outgrown = old.Pools[:0], true
	}
	for _, pool := range view.Pools {
		if !slices.Contains(r.view.Pools, pool) {
			r.view.Pools, r.rules.outgrown = append(r.view.Pools, pool), true
		}
	}
	if old.DeviceGPUs != view.DeviceGPUs {
		r.prepareScorer()
		r.rules.outgrown = true
	}
	if old.Scope != view.Scope || old.Supply != view.Supply || r.rules.outgrown {
		r.rules.outgrown = true
		return
	}
	for i, table := range view.Supply {
		if table == nil {
			continue
		}
		changed, ok := table.Since(r.supplied[i])
		r.supplied[i], r.rules.outgrown = table.Now(), r.rules.outgrown || !ok
		r.regroupEach(changed)
	}
	for id := range old.Passed.Beyond(view.Passed) {
		r.regroup(r.cluster.Slots()[id])
	}
	for id := range view.Passed.Beyond(old.Passed) {
		r.groups.remove(id)
	}
	if nominated := r.cluster.Nominated(); len(nominated) > 0 && old.Claimant != view.Claimant {
		for _, n := range nominated {
			r.regroup(n)
		}
	}
}
