package ranking

import (
	"encoding/binary"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// maxRemembered bounds the cohorts whose effects a ranking remembers.
const maxRemembered = 512

// rules are the filters and scores that depend on the pods of other nodes:
// topology spread, and affinity between pods.
type rules struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	class   *class.Class
	sieve   *sieve

	tallies []*tally
	// spent are the tallies of the class that was ranked here before. Their memory is used again.
	spent  []*tally
	spread spreadRules
	peers  peerRules

	// marks are those of every cohort that has an effect on the class.
	marks      cluster.Marks
	remembered map[*cluster.Cohort][]effect
	// outgrown is set when a tally is added, which no signature yet reflects.
	outgrown bool
	// readsNamespaces is set once a count depends on the labels of a namespace.
	readsNamespaces bool
}

// effect is what one pod adds to one tally.
type effect struct {
	tally  *tally
	amount int32
}

// deltas are supposed changes to one node's counts, by the index of the tally.
type deltas []int32

func (d deltas) of(t *tally) int32 {
	if t.index < len(d) {
		return d[t.index]
	}
	return 0
}

// init makes the class's own tallies and counts the placed pods. The sieve must be up to date.
func (r *rules) init() {
	r.remembered = map[*cluster.Cohort][]effect{}
	r.readsNamespaces = r.class.Terms.ReadsNamespaces
	r.initSpread()
	r.initPeers()
	r.marks = r.commonMarks()
	var (
		effects []effect
		moved   []cluster.NodeID
	)
	for cohort := range r.cluster.Cohorts(r.marks) {
		effects = r.appendEffects(effects[:0], cohort)
		for _, e := range effects {
			for _, p := range cohort.Pods {
				moved = e.tally.add(p.Node.ID, e.amount, moved[:0])
			}
		}
	}
}

func (r *rules) commonMarks() cluster.Marks {
	if !r.class.Terms.Empty() {
		return 0
	}
	marks := cluster.AllMarks
	for _, rule := range slices.Concat(r.spread.hard, r.spread.soft) {
		marks &= r.cluster.MarksOf(rule.Selector)
	}
	return marks
}

// addTally starts a tally at zero. By default all nodes with the label count.
func (r *rules) addTally(t *tally) *tally {
	if t.countsIn == nil {
		t.countsIn = func(n *cluster.Node) cluster.DomainID { return t.domainOf(n.ID) }
	}
	if t.index = len(r.tallies); t.index < len(r.spent) {
		t.at, t.counts = r.spent[t.index].at[:0], r.spent[t.index].counts[:0]
	}
	t.grow(len(r.cluster.Slots()))
	for _, n := range r.cluster.Slots() {
		t.locate(n)
	}
	r.tallies = append(r.tallies, t)
	r.outgrown = true
	return t
}

// grainFor weighs a group for each domain against moving a domain's nodes with each pod.
func (r *rules) grainFor(topology *cluster.Topology, fine grain) grain {
	if domains := topology.Len(); topology.Key == v1.LabelHostname || domains*domains > 4*r.cluster.Size() {
		return fine
	}
	return sameDomain
}

func (r *rules) effectsOf(cohort *cluster.Cohort) []effect {
	if len(r.tallies) == 0 && cohort.Terms.Empty() && r.class.Terms.Empty() {
		return nil
	}
	effects, ok := r.remembered[cohort]
	if !ok {
		if len(r.remembered) >= maxRemembered {
			clear(r.remembered)
		}
		effects = r.appendEffects(nil, cohort)
		r.remembered[cohort] = effects
	}
	return effects
}

func (r *rules) appendEffects(effects []effect, cohort *cluster.Cohort) []effect {
	r.readsNamespaces = r.readsNamespaces || cohort.Terms.ReadsNamespaces
	return r.appendPeerEffects(r.appendSpreadEffects(effects, cohort), cohort)
}

// suppose adds to d what a pod's coming (+1) or going (-1) on a node would change.
func (r *rules) suppose(d deltas, id cluster.NodeID, effects []effect, sign int32) deltas {
	for _, e := range effects {
		if e.tally.at[id] != cluster.NoDomain {
			d = grown(d, e.tally.index+1, 0)
			d[e.tally.index] += sign * e.amount
		}
	}
	return d
}

// refusal returns nil if the rules let a pod of the class onto the node.
func (r *rules) refusal(id cluster.NodeID, d deltas) *fwk.Status {
	if status := r.spread.refusal(id, d); status != nil {
		return status
	}
	return r.peers.refusal(id, d)
}

// sign appends all that the rules read of a node, with what its nominees would add.
func (r *rules) sign(signature []byte, id cluster.NodeID, nominees deltas) []byte {
	for _, t := range r.tallies {
		signature = t.sign(signature, id)
	}
	for _, delta := range nominees {
		signature = binary.LittleEndian.AppendUint32(signature, uint32(delta))
	}
	return signature
}
