package ranking

import (
	"encoding/binary"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/labelindex"
)

// maxRemembered bounds the label groups whose effects a ranking remembers.
const maxRemembered = 512

// labelGroupsPerCheck is how many a count takes in before it asks again whether to give way.
const labelGroupsPerCheck = 256

// rules are the filters and scores that depend on the pods of other nodes:
// topology spread, and affinity between pods.
type rules struct {
	*shared
	class   *class.Class
	filters *filterCache

	counts []*domainCounts
	// spent are the domain counts of the class that was ranked here before. Their memory is used again.
	spent       []*domainCounts
	spread      spreadRules
	podAffinity podAffinityRules
	// replicas are set where GPUs are packed, which would otherwise put a whole workload on one node.
	replicas []*domainCounts

	// counted is how many times a pod counts, which is what it would cost to count them again.
	counted    int
	remembered map[*cluster.LabelGroup][]effect
	// uncounted is what a count that has given way has yet to take in, as it was when the count began.
	uncounted []placedGroup
	// outgrown is set if the groups have to be made anew, as when domain counts are added that the signatures lack.
	outgrown bool
	// readsNamespaces is set once a count depends on the labels of a namespace.
	readsNamespaces bool
	// keys are the cluster's when the topologies were last known to be current. lacksKey is set once a rule has named a key that no node had.
	keys        cluster.KeyChanges
	lacksKey    bool
	nodeVersion uint32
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
	r.readsNamespaces, r.keys, r.nodeVersion = r.class.Terms.ReadsNamespaces, r.cluster.KeyChanges(), r.cluster.NodeVersion()
	r.initSpread()
	r.initPodAffinity()
	r.scratch.related = r.cluster.AppendRelated(r.scratch.related[:0], r.class.Pod, r.selections())
	var (
		effects []effect
		late    bool
	)
	for i, labelGroup := range r.scratch.related {
		if late = late || (i+1)%labelGroupsPerCheck == 0 && due(); late {
			r.putOff(labelGroup)
			continue
		}
		effects = r.appendEffects(effects[:0], labelGroup)
		for _, p := range labelGroup.Pods {
			r.scratch.moved = r.count(p.Node.ID, effects, 1, r.scratch.moved[:0])
		}
	}
	clear(r.scratch.related)
}

// selections cover all pods that the class's own constraints and terms count.
func (r *rules) selections() []labelindex.Selection {
	selections := slices.Clip(r.class.Terms.Selections)
	for _, rules := range [][]spreadRule{r.spread.hard, r.spread.soft} {
		for i := range rules {
			if selector := rules[i].Selector; !selector.Empty() {
				selections = append(selections, labelindex.Selection{Namespace: r.class.Pod.Namespace, Selector: selector})
			}
		}
	}
	if r.replicas != nil {
		selections = append(selections, labelindex.Selection{Namespace: r.class.Pod.Namespace, Selector: r.class.Replicas})
	}
	return selections
}

// count adds (+1) or removes (-1) a pod, and appends the nodes whose signature that changes.
func (r *rules) count(id cluster.NodeID, effects []effect, sign int32, moved []cluster.NodeID) []cluster.NodeID {
	r.counted += int(sign) * len(effects)
	for _, e := range effects {
		moved = e.domainCounts.add(id, sign*e.amount, moved)
	}
	return moved
}

// recount applies changes, and appends the nodes whose signature may have changed. It reports
// false if a namespace has changed and the counts depend on namespaces' labels.
func (r *rules) recount(changes []cluster.Change, moved []cluster.NodeID) ([]cluster.NodeID, bool) {
	for _, change := range changes {
		switch change.Kind {
		case cluster.PodAdded:
			moved = r.count(change.Node, r.effectsOf(change.LabelGroup), 1, moved)
		case cluster.PodRemoved:
			moved = r.count(change.Node, r.effectsOf(change.LabelGroup), -1, moved)
		case cluster.NodeChanged:
			for _, t := range r.counts {
				*t.at.Ref(change.Node) = 0
			}
			moved = append(moved, change.Node)
		case cluster.NomineesChanged, cluster.AccessChanged, cluster.DevicesChanged:
			moved = append(moved, change.Node)
		case cluster.NamespaceChanged:
			if r.readsNamespaces {
				return moved, false
			}
		}
	}
	return moved, true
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

// followNodes reports false if a label key that the rules name may have come or gone.
func (r *rules) followNodes() bool {
	was := r.keys
	r.keys, r.nodeVersion = r.cluster.KeyChanges(), r.cluster.NodeVersion()
	for _, t := range r.counts {
		t.followNodes()
	}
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
	for i, placed := range r.uncounted {
		if i > 0 && i%labelGroupsPerCheck == 0 && due() {
			r.uncounted = r.uncounted[i:]
			return false
		}
		effects := r.appendEffects(nil, placed.LabelGroup)
		for _, id := range placed.nodes {
			r.scratch.moved = r.count(id, effects, 1, r.scratch.moved[:0])
		}
	}
	r.uncounted = nil
	return true
}

// addCounts adds domain counts that start at zero.
func (r *rules) addCounts(t *domainCounts) *domainCounts {
	if t.index = len(r.counts); t.index < len(r.spent) {
		old := r.spent[t.index]
		t.at, t.byDomain, t.counting, t.nonZero, t.byCount = old.at, old.byDomain, old.counting, old.nonZero[:0], old.byCount
		t.at.Clear()
		t.byDomain.Clear()
	}
	t.followNodes()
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
	if labelGroup.Terms.Empty() && r.class.Terms.Empty() && (len(r.counts) == 0 || labelGroup.Namespace != r.class.Pod.Namespace) {
		return nil
	}
	effects, ok := r.remembered[labelGroup]
	if !ok {
		if r.remembered == nil || len(r.remembered) >= maxRemembered {
			r.remembered = map[*cluster.LabelGroup][]effect{}
		}
		effects = r.appendEffects(nil, labelGroup)
		r.remembered[labelGroup] = effects
	}
	return effects
}

func (r *rules) appendEffects(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	r.readsNamespaces = r.readsNamespaces || labelGroup.Terms.ReadsNamespaces
	effects = r.appendReplicaEffects(effects, labelGroup)
	return r.appendAffinityEffects(r.appendSpreadEffects(effects, labelGroup), labelGroup)
}

// suppose adds to d what adding a pod to a node (+1), or removing it (-1), would change.
func (r *rules) suppose(d deltas, id cluster.NodeID, effects []effect, sign int32) deltas {
	for _, e := range effects {
		if e.domainCounts.countsIn(id) != noDomain {
			d = grown(d, e.domainCounts.index+1)
			d[e.domainCounts.index] += sign * e.amount
		}
	}
	return d
}

// mayRefuse reports whether any count is a filter's, and not only a score's.
func (r *rules) mayRefuse() bool {
	p := &r.podAffinity
	return len(r.spread.hard)+len(p.sought)+len(p.avoided)+len(p.objecting) > 0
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
