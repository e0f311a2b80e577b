package ranking

import (
	"encoding/binary"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fullness"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// changesPerBuild is how many changes cost as much to catch up on as a ranking without exceptions does to build.
const changesPerBuild = 32

// Ranking is one class's view of the nodes. It is current from the time a Cache
// returns it until the cluster next changes.
type Ranking struct {
	*shared
	class   *class.Class
	filters *filterCache
	view    View
	basis

	revision int
	cursor   cluster.Cursor
	// supplied are the positions in the logs of the view's supply.
	supplied [supplyKinds]int
	// builtFor is the number of nodes for which the domain counts chose their grains.
	builtFor int

	scorer fullness.Scorer
	packer packing.Packer
	images images
	rules  rules
	groups groups
	// splitter holds the lists of the pools.
	splitter nodeset.Splitter
	// ceiling is at least the resource score of each node in a pool, and credit is the steps that searches in them may still take.
	ceiling int64
	credit  int
	// start is the node from which ties are taken in the order of their IDs.
	start cluster.NodeID
	// pending are exceptions, which from pendingFrom on have yet to be put in their groups.
	pending     []cluster.NodeID
	pendingFrom int
	// unfinished is set while the ranking has given way.
	unfinished bool
	// open are the groups that spread and affinity allow now.
	open        []*group
	ruleRefused bool

	trial Trial
}

// shared is the same for all rankings of a Cache.
type shared struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	index   *fullness.Index
	scratch struct {
		nodes, exceptions nodeset.Set
		tier              []*pool
		moved             []cluster.NodeID
		signature         []byte
		related           []*cluster.LabelGroup
	}
}

// basis is what packing depends on besides the node. It is zero in a cluster without GPUs.
type basis struct {
	packs, shares bool
	mix           *packing.Epoch
}

// prepare takes in what the class requests. The groups have to be made anew.
func (r *Ranking) prepare(b basis) {
	c := r.class
	r.revision, r.basis, r.rules.outgrown = c.Revision, b, true
	r.prepareScorer()
	r.packer = packing.NewPacker(r.mix, c.Request, c.Fit.Cards)
}

func (r *Ranking) prepareScorer() {
	whole, wanted := r.class.Request.WholeGPUs()
	devices := r.view.DeviceGPUs
	r.index.Prepare(&r.scorer, r.class, fullness.GPUs{Wanted: wanted || devices > 0, Whole: max(whole, devices)})
}

// build counts the placed pods for a class whose filter cache is up to date. regroupPending must follow.
func (r *Ranking) build(due Due) {
	c := r.class
	r.cursor, r.builtFor = r.cluster.Now(), r.cluster.Size()
	r.images.reset(c.Pod, r.profile.Weights.Images)
	r.images.resolve(r.cluster)
	r.rules = rules{shared: r.shared, class: c, filters: r.filters, spent: r.rules.counts, outgrown: true}
	if r.packs {
		r.rules.initReplicas()
	}
	r.rules.init(due)
}

// isBehind reports whether building the ranking again is cheaper than catching up. One that has given way must go on.
func (r *Ranking) isBehind() bool {
	behind := r.cluster.Behind(r.cursor)
	if r.unfinished {
		return behind == cluster.OutOfReach
	}
	return behind > changesPerBuild+r.groups.linked+r.rules.counted
}

// catchUp applies the changes since the last decision. It reports false if the
// ranking has to be built again instead.
func (r *Ranking) catchUp() bool {
	if r.isBehind() || r.revision != r.class.Revision || r.cluster.Size() > 2*r.builtFor+16 {
		return false
	}
	changes, _ := r.cluster.Since(r.cursor)
	r.cursor = r.cluster.Now()
	if r.rules.nodeVersion != r.cluster.NodeVersion() {
		if !r.rules.followNodes() {
			return false
		}
		r.rules.outgrown = r.images.resolve(r.cluster) || r.rules.outgrown
	}
	// Counts go first, since a node's group depends on the pods of other nodes.
	moved, ok := r.rules.recount(changes, r.scratch.moved[:0])
	r.scratch.moved = moved
	if !ok || r.rules.outgrown {
		return ok
	}
	for i, change := range changes {
		// Packing sends pod after pod to one node. Such a run needs only one new score.
		if change.LabelGroup != nil && (i == 0 || changes[i-1].Node != change.Node || changes[i-1].LabelGroup == nil) {
			r.rescore(r.cluster.Slots()[change.Node])
		}
	}
	r.regroupEach(moved)
	return true
}

// rescore is a cheaper regroup, for a node whose usage alone has changed.
func (r *Ranking) rescore(n *cluster.Node) {
	switch g := r.groups.of(n.ID); {
	case g == nil || len(n.Nominees) > 0 || r.namesCardTypes():
		r.regroup(n)
	case r.class.Fit.On(&n.Usage):
		r.groups.put(n.ID, g, r.score(n))
	default:
		r.groups.remove(n.ID)
	}
}

// regroup puts a node where it now belongs.
func (r *Ranking) regroup(n *cluster.Node) {
	if !n.Exists() || !r.Considers(n) || !r.view.Supply.Opens(n.ID) || r.view.Passed.Has(n.ID) {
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
	r.groups.put(n.ID, r.groupOf(n.ID, nominees), r.score(n))
}

// groupOf returns the group with a node's signature. The node must be put in it at once.
func (r *Ranking) groupOf(id cluster.NodeID, nominees deltas) *group {
	signature, fixed := r.scratch.signature[:0], r.fixedScores(id)
	for _, raw := range fixed {
		signature = binary.LittleEndian.AppendUint32(signature, uint32(raw))
	}
	for _, pool := range r.view.Pools {
		if signature = append(signature, 0); pool.Has(id) {
			signature[len(signature)-1] = 1
		}
	}
	r.scratch.signature = r.rules.sign(signature, id, nominees)
	g := r.groups.named(r.scratch.signature)
	g.raw.fixed = fixed
	return g
}

// score is the part of the total that depends on the node alone.
func (r *Ranking) score(n *cluster.Node) int64 {
	score := r.scorer.Score(&n.Usage) + r.images.score(n.ID)
	if r.shares {
		score += r.packing(n)
	}
	return score
}

// packing is that of shared cards. It comes first, and the scorer only breaks its ties.
func (r *Ranking) packing(n *cluster.Node) int64 { return r.packer.Rank(n) << fullness.Bits }

// Considers reports whether the class could use a node that exists, were it empty and large enough.
func (r *Ranking) Considers(n *cluster.Node) bool {
	return r.filters.passing.Has(n.ID) && !n.Outside && r.view.Scope.Has(n)
}
