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
	sieve   *sieve
	scope   *Scope
	basis

	revision int
	cursor   cluster.Cursor
	// builtFor is the size of cluster for which the tallies' grains were chosen.
	builtFor int
	// labelKeys is the cluster's LabelKeysAdded when the tallies took their topologies.
	labelKeys int

	scorer resourceScorer
	packer packing.Packer
	images images
	rules  rules
	groups groups
	// open are the groups that the rules admit now.
	open        []*group
	ruleRefused bool

	trial     Trial // these three are scratch
	moved     []cluster.NodeID
	signature []byte
}

// basis is what the ranks for shared GPUs rest on. It is zero in a cluster without any.
type basis struct {
	packs bool
	mix   *packing.Epoch
}

// build ranks every node afresh. Ties are taken in the order of node IDs from start.
func (r *Ranking) build(ctx context.Context, c *class.Class, s *sieve, start int) {
	r.class, r.sieve, r.revision = c, s, c.Revision
	r.cursor, r.builtFor, r.labelKeys = r.cluster.Now(), r.cluster.Size(), r.cluster.LabelKeysAdded()
	r.scorer = newResourceScorer(r.profile, c.Pod)
	r.packer = packing.NewPacker(r.mix, c.Request, c.Fit.Cards)
	r.images = newImages(c.Pod)
	r.images.resolve(r.cluster)
	for n := range r.cluster.Nodes() {
		s.update(ctx, n)
	}
	r.rules = rules{cluster: r.cluster, profile: r.profile, class: c, sieve: s, spent: r.rules.tallies}
	r.rules.init()
	r.groups.links = grown(r.groups.links, len(r.cluster.Slots()), link{})
	r.regroupAll(start)
}

func (r *Ranking) regroupAll(start int) {
	nodes := r.cluster.Slots()
	for again := true; again; again = r.rules.outgrown {
		r.rules.outgrown = false
		r.groups.reset()
		for _, n := range nodes[start:] {
			r.regroup(n)
		}
		for _, n := range nodes[:start] {
			r.regroup(n)
		}
	}
}

// catchUp applies the changes since the last decision. It reports false if the
// ranking has to be built again instead.
func (r *Ranking) catchUp(ctx context.Context) bool {
	changes, ok := r.cluster.Since(r.cursor)
	if !ok || r.revision != r.class.Revision || r.labelKeys != r.cluster.LabelKeysAdded() || r.cluster.Size() > 2*r.builtFor+16 {
		return false
	}
	r.cursor = r.cluster.Now()
	nodes := r.cluster.Slots()
	r.groups.links = grown(r.groups.links, len(nodes), link{})
	for _, t := range r.rules.tallies {
		t.grow(len(nodes))
	}
	r.images.resolve(r.cluster)

	// Counts go first, since a node's group depends on the pods of other nodes.
	if !r.updateSieve(ctx, changes) {
		return false
	}
	r.groups.prefetch(changes)
	r.recount(changes)
	for i, change := range changes {
		// Packing sends pod after pod to one node.
		if change.Cohort != nil && (i == 0 || changes[i-1].Node != change.Node || changes[i-1].Cohort == nil) {
			r.rescore(nodes[change.Node])
		}
	}
	for _, id := range r.moved {
		r.regroup(nodes[id])
	}
	if r.rules.outgrown {
		r.regroupAll(0)
	}
	return true
}

// updateSieve reports false if a change leaves the counts in doubt.
func (r *Ranking) updateSieve(ctx context.Context, changes []cluster.Change) bool {
	for _, change := range changes {
		if change.Kind == cluster.NamespaceChanged && r.rules.readsNamespaces {
			return false
		}
		if change.Kind == cluster.NodeChanged {
			if n := r.cluster.Slots()[change.Node]; n.Exists() {
				r.sieve.update(ctx, n)
			}
		}
	}
	return true
}

// recount updates the tallies, and notes the nodes whose signature may have changed.
func (r *Ranking) recount(changes []cluster.Change) {
	r.moved = r.moved[:0]
	for _, change := range changes {
		switch change.Kind {
		case cluster.PodAdded:
			r.count(change, 1)
		case cluster.PodRemoved:
			r.count(change, -1)
		case cluster.NodeChanged:
			for _, t := range r.rules.tallies {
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
	if !change.Cohort.Has(r.rules.marks) {
		return
	}
	for _, e := range r.rules.effectsOf(change.Cohort) {
		r.moved = e.tally.add(change.Node, sign*e.amount, r.moved)
	}
}

// rescore is regroup for a node of which only the usage has changed.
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
		usage, nominees = &t.usage, t.withNominees
	}
	if !r.class.Fit.On(usage) {
		r.groups.remove(n.ID)
		return
	}
	v := &r.sieve.verdicts[n.ID]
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
	return r.sieve.refusal(n.ID) == nil && !n.Outside && r.scope.Has(n)
}
