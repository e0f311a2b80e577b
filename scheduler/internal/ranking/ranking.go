package ranking

import (
	"context"
	"encoding/binary"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Ranking is one class's view of the nodes. It is current from the time a Cache
// returns it until the cluster next changes.
type Ranking struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	class   *class.Class
	filters *filterCache
	view    View
	basis

	revision int
	cursor   cluster.Cursor
	// builtFor is the number of nodes for which the domain counts chose their grains.
	builtFor int

	scorer resourceScorer
	packer packing.Packer
	images images
	rules  rules
	groups groups
	// A scan begins at the node ID start, and has so far put scanned of its nodes in groups.
	start, scanned, nodes int
	// open are the groups that spread and affinity allow now.
	open        []*group
	ruleRefused bool

	trial     Trial // these three are scratch
	moved     []cluster.NodeID
	signature []byte
}

// basis is what the fragmentation scores depend on besides the node. It is zero in a cluster without shared GPUs.
type basis struct {
	packs bool
	mix   *packing.Epoch
}

// build counts the placed pods for a class whose filter cache is up to date. A scan must follow.
// Ties are taken in the order of node IDs from start.
func (r *Ranking) build(c *class.Class, start int, due Due) {
	r.class, r.revision, r.start = c, c.Revision, start
	r.cursor, r.builtFor = r.cluster.Now(), r.cluster.Size()
	r.scorer = newResourceScorer(r.profile, c.Pod)
	r.packer = packing.NewPacker(r.mix, c.Request, c.Fit.Cards)
	r.images = newImages(c.Pod)
	r.images.resolve(r.cluster)
	r.rules = rules{cluster: r.cluster, profile: r.profile, class: c, filters: r.filters, spent: r.rules.counts}
	r.rules.init(due)
	r.groups.links = grown(r.groups.links, len(r.cluster.Slots()), link{})
	r.startOver()
}

// startOver empties the groups, for a scan to fill.
func (r *Ranking) startOver() {
	r.rules.outgrown = false
	r.groups.reset()
	r.scanned, r.nodes = 0, len(r.cluster.Slots())
}

// scan puts the remaining nodes in groups, and reports false if it had to give way first.
func (r *Ranking) scan(due Due) bool {
	nodes := r.cluster.Slots()
	for r.rules.outgrown || r.scanned < r.nodes {
		if r.rules.outgrown {
			r.startOver()
		}
		for end := min(r.scanned+nodesPerCheck, r.nodes); r.scanned < end; r.scanned++ {
			id := r.start + r.scanned
			if id >= r.nodes {
				id -= r.nodes
			}
			r.regroup(nodes[id])
		}
		if r.scanned < r.nodes && due() {
			return false
		}
	}
	return true
}

// catchUp applies the changes since the last decision. It reports false if the
// ranking has to be built again instead.
func (r *Ranking) catchUp(ctx context.Context) bool {
	changes, ok := r.cluster.Since(r.cursor)
	if !ok || r.revision != r.class.Revision || !r.rules.followKeys() || r.cluster.Size() > 2*r.builtFor+16 {
		return false
	}
	r.cursor = r.cluster.Now()
	nodes := r.cluster.Slots()
	r.groups.links = grown(r.groups.links, len(nodes), link{})
	for _, t := range r.rules.counts {
		t.grow(len(nodes))
	}
	r.images.resolve(r.cluster)

	// Counts go first, since a node's group depends on the pods of other nodes.
	if !r.updateFilters(ctx, changes) {
		return false
	}
	r.recount(changes)
	for i, change := range changes {
		// Packing sends pod after pod to one node. Such a run needs only one new score.
		if change.LabelGroup != nil && (i == 0 || changes[i-1].Node != change.Node || changes[i-1].LabelGroup == nil) {
			r.rescore(nodes[change.Node])
		}
	}
	r.regroupEach(r.moved)
	return true
}

func (r *Ranking) regroupEach(ids []cluster.NodeID) {
	for _, id := range ids {
		r.regroup(r.cluster.Slots()[id])
	}
}

// updateFilters runs the filters on the nodes that have changed. It reports false if a
// namespace has changed and the counts depend on namespaces' labels.
func (r *Ranking) updateFilters(ctx context.Context, changes []cluster.Change) bool {
	for _, change := range changes {
		if change.Kind == cluster.NamespaceChanged && r.rules.readsNamespaces {
			return false
		}
		if change.Kind == cluster.NodeChanged {
			if n := r.cluster.Slots()[change.Node]; n.Exists() {
				r.filters.update(ctx, n)
			}
		}
	}
	r.filters.version = r.cluster.NodeVersion()
	return true
}

// recount updates the domain counts, and notes the nodes whose signature may have changed.
func (r *Ranking) recount(changes []cluster.Change) {
	r.moved = r.moved[:0]
	for _, change := range changes {
		switch change.Kind {
		case cluster.PodAdded:
			r.count(change, 1)
		case cluster.PodRemoved:
			r.count(change, -1)
		case cluster.NodeChanged:
			for _, t := range r.rules.counts {
				t.locate(r.cluster.Slots()[change.Node])
			}
			r.moved = append(r.moved, change.Node)
		case cluster.NomineesChanged, cluster.AccessChanged:
			r.moved = append(r.moved, change.Node)
		case cluster.NamespaceChanged:
		}
	}
}

func (r *Ranking) count(change cluster.Change, sign int32) {
	if !change.LabelGroup.Has(r.rules.marks) {
		return
	}
	for _, e := range r.rules.effectsOf(change.LabelGroup) {
		r.moved = e.domainCounts.add(change.Node, sign*e.amount, r.moved)
	}
}

// rescore is a cheaper regroup, for a node whose usage alone has changed.
func (r *Ranking) rescore(n *cluster.Node) {
	switch g := r.groups.of(n.ID); {
	case g == nil || len(n.Nominees) > 0:
		r.regroup(n)
	case r.class.Fit.On(&n.Usage):
		r.groups.put(n.ID, g, r.score(n))
	default:
		r.groups.remove(n.ID)
	}
}

// regroup puts a node where it now belongs.
func (r *Ranking) regroup(n *cluster.Node) {
	if !n.Exists() || !r.Considers(n) {
		r.groups.remove(n.ID)
		return
	}
	// Nominees take room, but do not count toward any score.
	usage, nominees := &n.Usage, deltas(nil)
	if len(n.Nominees) > 0 {
		t := r.Try(n)
		usage, nominees = t.usage, t.withNominees
	}
	if !r.class.Fit.On(usage) {
		r.groups.remove(n.ID)
		return
	}
	v := &r.filters.verdicts[n.ID]
	signature := binary.LittleEndian.AppendUint32(r.signature[:0], uint32(v.taints))
	signature = binary.LittleEndian.AppendUint32(signature, uint32(v.affinity))
	signature = r.images.sign(signature, n)
	r.signature = r.rules.sign(signature, n.ID, nominees)
	r.groups.put(n.ID, r.groups.named(r.signature), r.score(n))
}

// score is the part of the total that depends on the node alone. Packing comes
// first, and upstream's scores only break its ties.
func (r *Ranking) score(n *cluster.Node) int64 {
	score := r.scorer.score(&n.Usage)
	if r.packs {
		score += r.packer.Rank(n) << 32
	}
	return score
}

// Considers reports whether the class could use a node that exists, were it empty and large enough.
func (r *Ranking) Considers(n *cluster.Node) bool {
	return r.filters.refusal(n.ID) == nil && !n.Outside && r.view.Scope.Has(n)
}
