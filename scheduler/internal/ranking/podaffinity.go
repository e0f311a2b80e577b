package ranking

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

var (
	affinityUnmet             = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, interpodaffinity.ErrReasonAffinityRulesNotMatch)
	antiAffinityUnmet         = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonAntiAffinityRulesNotMatch)
	existingAntiAffinityUnmet = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch)
)

// podAffinityRules do what the InterPodAffinity plugin does. Each list has
// domain counts for each topology key.
type podAffinityRules struct {
	// sought counts the pods that meet the class's required affinity.
	sought []*domainCounts
	// avoided counts the pods that the class's required anti-affinity matches.
	avoided []*domainCounts
	// objecting counts the pods whose required anti-affinity matches the class.
	objecting []*domainCounts
	// preferred sums the weights of the preferences that match, in either direction.
	preferred []*domainCounts

	requires, seeksItself, scores bool
}

func (r *rules) initPodAffinity() {
	own := r.class.Terms
	prefers := len(own.PreferredAffinity)+len(own.PreferredAntiAffinity) > 0
	r.podAffinity.scores = r.profile.Weights.PodAffinity > 0 && (prefers || !r.profile.PodAffinity.IgnorePreferredTermsOfExistingPods)
	if r.profile.Filters.PodAffinity {
		r.podAffinity.requires = len(own.Affinity)+len(own.AntiAffinity) > 0
		r.podAffinity.seeksItself = r.class.SeeksItself(r.cluster)
		for _, term := range own.Affinity {
			r.countsFor(&r.podAffinity.sought, term.TopologyKey, sameEmptiness)
		}
	}
}

// countsFor returns a list's domain counts for a key, and adds them if they are missing.
func (r *rules) countsFor(list *[]*domainCounts, key string, fine grain) *domainCounts {
	for _, t := range *list {
		if t.topology.Key == key {
			return t
		}
	}
	topology := r.topology(key)
	t := r.addCounts(&domainCounts{topology: topology, grain: r.grainFor(topology, fine)})
	*list = append(*list, t)
	return t
}

// appendAffinityEffects passes over a term whose key no node has: it counts in no domain.
func (r *rules) appendAffinityEffects(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	if r.class.Terms.Empty() && labelGroup.Terms.Empty() {
		return effects
	}
	if r.profile.Filters.PodAffinity {
		effects = r.appendRequirements(effects, labelGroup)
	}
	if r.podAffinity.scores {
		effects = r.appendPreferences(effects, labelGroup)
	}
	return effects
}

func (r *rules) appendRequirements(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	if r.class.Seeks(labelGroup, r.cluster) {
		for _, t := range r.podAffinity.sought {
			effects = append(effects, effect{t, 1})
		}
	}
	for i := range r.class.Terms.AntiAffinity {
		if term := &r.class.Terms.AntiAffinity[i]; r.hasKey(term.TopologyKey) && class.Selects(term, labelGroup, r.cluster) {
			effects = append(effects, effect{r.countsFor(&r.podAffinity.avoided, term.TopologyKey, sameEmptiness), 1})
		}
	}
	for i := range labelGroup.Terms.AntiAffinity {
		if term := &labelGroup.Terms.AntiAffinity[i]; r.hasKey(term.TopologyKey) && r.class.SelectedBy(term, r.cluster) {
			effects = append(effects, effect{r.countsFor(&r.podAffinity.objecting, term.TopologyKey, sameEmptiness), 1})
		}
	}
	return effects
}

func (r *rules) appendPreferences(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	selects := func(term *fwk.AffinityTerm) bool { return class.Selects(term, labelGroup, r.cluster) }
	selectedBy := func(term *fwk.AffinityTerm) bool { return r.class.SelectedBy(term, r.cluster) }
	weigh := func(term *fwk.AffinityTerm, weight int32, matches func(*fwk.AffinityTerm) bool) {
		if weight != 0 && r.hasKey(term.TopologyKey) && matches(term) {
			effects = append(effects, effect{r.countsFor(&r.podAffinity.preferred, term.TopologyKey, sameCount), weight})
		}
	}
	weighAll := func(terms []fwk.WeightedAffinityTerm, sign int32, matches func(*fwk.AffinityTerm) bool) {
		for i := range terms {
			weigh(&terms[i].AffinityTerm, sign*terms[i].Weight, matches)
		}
	}
	weighAll(r.class.Terms.PreferredAffinity, 1, selects)
	weighAll(r.class.Terms.PreferredAntiAffinity, -1, selects)
	weighAll(labelGroup.Terms.PreferredAffinity, 1, selectedBy)
	weighAll(labelGroup.Terms.PreferredAntiAffinity, -1, selectedBy)
	for i := range labelGroup.Terms.Affinity {
		weigh(&labelGroup.Terms.Affinity[i], r.profile.PodAffinity.HardPodAffinityWeight, selectedBy)
	}
	return effects
}

func (p *podAffinityRules) refusal(id cluster.NodeID, d deltas) *fwk.Status {
	switch {
	case !p.findsSought(id, d):
		return affinityUnmet
	case anyAt(p.avoided, id, d):
		return antiAffinityUnmet
	case anyAt(p.objecting, id, d) && p.applies():
		return existingAntiAffinityUnmet
	default:
		return nil
	}
}

// applies copies an oddity of kube-scheduler. It skips the filter, and so any nominee's
// anti-affinity, unless the pod has required terms or a placed pod's anti-affinity matches it.
func (p *podAffinityRules) applies() bool {
	return p.requires || slices.ContainsFunc(p.objecting, func(t *domainCounts) bool { return t.total > 0 })
}

func (p *podAffinityRules) findsSought(id cluster.NodeID, d deltas) bool {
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

func anyAt(counts []*domainCounts, id cluster.NodeID, d deltas) bool {
	for _, t := range counts {
		if count, _ := t.read(id); count+d.of(t) > 0 {
			return true
		}
	}
	return false
}

func (p *podAffinityRules) score(id cluster.NodeID) int64 {
	var sum int64
	for _, t := range p.preferred {
		weight, _ := t.read(id)
		sum += int64(weight)
	}
	return sum
}
