package ranking

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

var (
	peerMissing = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, interpodaffinity.ErrReasonAffinityRulesNotMatch)
	peerAvoided = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonAntiAffinityRulesNotMatch)
	peerObjects = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch)
)

// peerRules do what the InterPodAffinity plugin does. Each list has one tally
// for each topology key.
type peerRules struct {
	// sought counts the pods that meet the class's required affinity.
	sought []*tally
	// avoided counts the pods that the class's required anti-affinity matches.
	avoided []*tally
	// objecting counts the pods whose required anti-affinity matches the class.
	objecting []*tally
	// preferred sums the weights of the preferences that match, in either direction.
	preferred []*tally

	requires, seeksItself, scores bool
}

func (r *rules) initPeers() {
	own := r.class.Terms
	prefers := len(own.PreferredAffinity)+len(own.PreferredAntiAffinity) > 0
	r.peers.scores = r.profile.Weights.PodAffinity > 0 && (prefers || !r.profile.PodAffinity.IgnorePreferredTermsOfExistingPods)
	if r.profile.Filters.PodAffinity {
		r.peers.requires = len(own.Affinity)+len(own.AntiAffinity) > 0
		r.peers.seeksItself = r.class.SeeksItself(r.cluster)
		for _, term := range own.Affinity {
			r.tallyIn(&r.peers.sought, term.TopologyKey, sameEmptiness)
		}
	}
}

// tallyIn returns a list's tally for a key, which the first pod to need it adds.
func (r *rules) tallyIn(list *[]*tally, key string, fine grain) *tally {
	for _, t := range *list {
		if t.topology.Key == key {
			return t
		}
	}
	topology := r.cluster.Topology(key)
	t := r.addTally(&tally{topology: topology, grain: r.grainFor(topology, fine)})
	*list = append(*list, t)
	return t
}

// appendPeerEffects passes over a term whose key no node has: it counts in no domain.
func (r *rules) appendPeerEffects(effects []effect, cohort *cluster.Cohort) []effect {
	if r.class.Terms.Empty() && cohort.Terms.Empty() {
		return effects
	}
	if r.profile.Filters.PodAffinity {
		effects = r.appendRequirements(effects, cohort)
	}
	if r.peers.scores {
		effects = r.appendPreferences(effects, cohort)
	}
	return effects
}

func (r *rules) appendRequirements(effects []effect, cohort *cluster.Cohort) []effect {
	if r.class.Seeks(cohort, r.cluster) {
		for _, t := range r.peers.sought {
			effects = append(effects, effect{t, 1})
		}
	}
	for i := range r.class.Terms.AntiAffinity {
		if term := &r.class.Terms.AntiAffinity[i]; r.cluster.HasLabelKey(term.TopologyKey) && class.Selects(term, cohort, r.cluster) {
			effects = append(effects, effect{r.tallyIn(&r.peers.avoided, term.TopologyKey, sameEmptiness), 1})
		}
	}
	for i := range cohort.Terms.AntiAffinity {
		if term := &cohort.Terms.AntiAffinity[i]; r.cluster.HasLabelKey(term.TopologyKey) && r.class.SelectedBy(term, r.cluster) {
			effects = append(effects, effect{r.tallyIn(&r.peers.objecting, term.TopologyKey, sameEmptiness), 1})
		}
	}
	return effects
}

func (r *rules) appendPreferences(effects []effect, cohort *cluster.Cohort) []effect {
	selects := func(term *fwk.AffinityTerm) bool { return class.Selects(term, cohort, r.cluster) }
	selectedBy := func(term *fwk.AffinityTerm) bool { return r.class.SelectedBy(term, r.cluster) }
	weigh := func(term *fwk.AffinityTerm, weight int32, matches func(*fwk.AffinityTerm) bool) {
		if weight != 0 && r.cluster.HasLabelKey(term.TopologyKey) && matches(term) {
			effects = append(effects, effect{r.tallyIn(&r.peers.preferred, term.TopologyKey, sameCount), weight})
		}
	}
	weighAll := func(terms []fwk.WeightedAffinityTerm, sign int32, matches func(*fwk.AffinityTerm) bool) {
		for i := range terms {
			weigh(&terms[i].AffinityTerm, sign*terms[i].Weight, matches)
		}
	}
	weighAll(r.class.Terms.PreferredAffinity, 1, selects)
	weighAll(r.class.Terms.PreferredAntiAffinity, -1, selects)
	weighAll(cohort.Terms.PreferredAffinity, 1, selectedBy)
	weighAll(cohort.Terms.PreferredAntiAffinity, -1, selectedBy)
	for i := range cohort.Terms.Affinity {
		weigh(&cohort.Terms.Affinity[i], r.profile.PodAffinity.HardPodAffinityWeight, selectedBy)
	}
	return effects
}

func (p *peerRules) refusal(id cluster.NodeID, d deltas) *fwk.Status {
	switch {
	case !p.findsSought(id, d):
		return peerMissing
	case anyAt(p.avoided, id, d):
		return peerAvoided
	case anyAt(p.objecting, id, d) && p.applies():
		return peerObjects
	default:
		return nil
	}
}

// applies covers one oddity: kube-scheduler skips the filter unless the pod has
// required terms or a placed pod objects to it, and then no nominee is heard.
func (p *peerRules) applies() bool {
	return p.requires || slices.ContainsFunc(p.objecting, func(t *tally) bool { return t.total > 0 })
}

func (p *peerRules) findsSought(id cluster.NodeID, d deltas) bool {
	here, anywhere := true, 0
	for _, t := range p.sought {
		count, labelled := t.read(id)
		if !labelled {
			return false
		}
		here = here && count+d.of(t) > 0
		anywhere += t.total + int(d.of(t))
	}
	return here || anywhere == 0 && p.seeksItself
}

func anyAt(tallies []*tally, id cluster.NodeID, d deltas) bool {
	for _, t := range tallies {
		if count, _ := t.read(id); count+d.of(t) > 0 {
			return true
		}
	}
	return false
}

func (p *peerRules) score(id cluster.NodeID) int64 {
	var sum int64
	for _, t := range p.preferred {
		weight, _ := t.read(id)
		sum += int64(weight)
	}
	return sum
}
