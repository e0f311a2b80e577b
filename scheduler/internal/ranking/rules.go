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

// maxRemembered bounds the label groups whose effects a ranking remembers.
const maxRemembered = 512

// labelGroupsPerCheck is how many a count takes in before it asks again whether to give way.
const labelGroupsPerCheck = 256

// rules are the filters and scores that depend on the pods of other nodes:
// topology spread, and affinity between pods.
type rules struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	class   *class.Class
	filters *filterCache

	counts []*domainCounts
	// spent are the domain counts of the class that was ranked here before. Their memory is used again.
	spent       []*domainCounts
	spread      spreadRules
	podAffinity podAffinityRules

	// marks are common to all label groups that have an effect on the class, so one without them can be skipped.
	marks      cluster.Marks
	remembered map[*cluster.LabelGroup][]effect
	// uncounted is what a count that has given way has yet to take in, as it was when the count began.
	uncounted []placedGroup
	// outgrown is set when domain counts are added. The signatures lack them, so all nodes must be regrouped.
	outgrown bool
	// readsNamespaces is set once a count depends on the labels of a namespace.
	readsNamespaces bool
	// keys are the cluster's when the topologies were last known to be current. lacksKey is set once a rule has named a key that no node had.
	keys     cluster.KeyChanges
	lacksKey bool
}

type placedGroup struct {
	*cluster.LabelGroup
	nodes []cluster.NodeID
}

// effect is what one pod adds to one rule's domain counts.
type effect struct {
	domainCounts *domainCounts
	amount       int32
}

// deltas are supposed changes to one node's counts, by the index of the counts.
type deltas []int32

func (d deltas) of(t *domainCounts) int32 {
	if t.index < len(d) {
		return d[t.index]
	}
	return 0
}

// init makes the class's own domain counts and counts the placed pods. The filter cache must be up to date.
// If it has to give way, countRest must follow, before any change is applied.
func (r *rules) init(due Due) {
	r.remembered = map[*cluster.LabelGroup][]effect{}
	r.readsNamespaces, r.keys = r.class.Terms.ReadsNamespaces, r.cluster.KeyChanges()
	r.initSpread()
	r.initPodAffinity()
	r.marks = r.commonMarks()
	var (
		effects []effect
		moved   []cluster.NodeID
		groups  int
		late    bool
	)
	for labelGroup := range r.cluster.LabelGroups(r.marks) {
		groups++
		late = late || groups%labelGroupsPerCheck == 0 && due()
		if late {
			r.putOff(labelGroup)
			continue
		}
		effects = r.appendEffects(effects[:0], labelGroup)
		for _, e := range effects {
			for _, p := range labelGroup.Pods {
				moved = e.domainCounts.add(p.Node.ID, e.amount, moved[:0])
			}
		}
	}
}

func (r *rules) hasKey(key string) bool {
	has := r.cluster.HasLabelKey(key)
	r.lacksKey = r.lacksKey || !has
	return has
}

func (r *rules) topology(key string) *cluster.Topology {
	r.hasKey(key)
	return r.cluster.Topology(key)
}

// followKeys reports false if a label key that the rules name may have come or gone.
func (r *rules) followKeys() bool {
	was := r.keys
	r.keys = r.cluster.KeyChanges()
	return r.keys.Unindexed == was.Unindexed && (r.keys.Added == was.Added || !r.lacksKey)
}

func (r *rules) putOff(labelGroup *cluster.LabelGroup) {
	nodes := make([]cluster.NodeID, len(labelGroup.Pods))
	for i, p := range labelGroup.Pods {
		nodes[i] = p.Node.ID
	}
	r.uncounted = append(r.uncounted, placedGroup{labelGroup, nodes})
}

// countRest reports false if it has to give way again.
func (r *rules) countRest(due Due) bool {
	var moved []cluster.NodeID
	for i, placed := range r.uncounted {
		if i > 0 && i%labelGroupsPerCheck == 0 && due() {
			r.uncounted = r.uncounted[i:]
			return false
		}
		for _, e := range r.appendEffects(nil, placed.LabelGroup) {
			for _, id := range placed.nodes {
				moved = e.domainCounts.add(id, e.amount, moved[:0])
			}
		}
	}
	r.uncounted = nil
	return true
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

// addCounts adds domain counts that start at zero. Unless countsIn is set, the pods of every node with the label count.
func (r *rules) addCounts(t *domainCounts) *domainCounts {
	if t.countsIn == nil {
		t.countsIn = func(n *cluster.Node) cluster.DomainID { return t.domainOf(n.ID) }
	}
	if t.index = len(r.counts); t.index < len(r.spent) {
		t.at, t.byDomain = r.spent[t.index].at[:0], r.spent[t.index].byDomain[:0]
	}
	t.grow(len(r.cluster.Slots()))
	for _, n := range r.cluster.Slots() {
		t.locate(n)
	}
	r.counts = append(r.counts, t)
	r.outgrown = true
	return t
}

// grainFor chooses the cheaper: a group for each domain, which every decision has to look
// at, or the fine grain, under which each pod moves all nodes of its domain.
func (r *rules) grainFor(topology *cluster.Topology, fine grain) grain {
	if domains := topology.Len(); topology.Key == v1.LabelHostname || domains*domains > 4*r.cluster.Size() {
		return fine
	}
	return sameDomain
}

func (r *rules) effectsOf(labelGroup *cluster.LabelGroup) []effect {
	if len(r.counts) == 0 && labelGroup.Terms.Empty() && r.class.Terms.Empty() {
		return nil
	}
	effects, ok := r.remembered[labelGroup]
	if !ok {
		if len(r.remembered) >= maxRemembered {
			clear(r.remembered)
		}
		effects = r.appendEffects(nil, labelGroup)
		r.remembered[labelGroup] = effects
	}
	return effects
}

func (r *rules) appendEffects(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	r.readsNamespaces = r.readsNamespaces || labelGroup.Terms.ReadsNamespaces
	return r.appendAffinityEffects(r.appendSpreadEffects(effects, labelGroup), labelGroup)
}

// suppose adds to d what adding a pod to a node (+1), or removing it (-1), would change.
func (r *rules) suppose(d deltas, id cluster.NodeID, effects []effect, sign int32) deltas {
	for _, e := range effects {
		if e.domainCounts.at[id] != cluster.NoDomain {
			d = grown(d, e.domainCounts.index+1, 0)
			d[e.domainCounts.index] += sign * e.amount
		}
	}
	return d
}

// refusal returns nil if the rules let a pod of the class onto the node.
func (r *rules) refusal(id cluster.NodeID, d deltas) *fwk.Status {
	if status := r.spread.refusal(id, d); status != nil {
		return status
	}
	return r.podAffinity.refusal(id, d)
}

// sign appends all that the rules read of a node, with what its nominees would add.
func (r *rules) sign(signature []byte, id cluster.NodeID, nominees deltas) []byte {
	for _, t := range r.counts {
		signature = t.sign(signature, id)
	}
	for _, delta := range nominees {
		signature = binary.LittleEndian.AppendUint32(signature, uint32(delta))
	}
	return signature
}
