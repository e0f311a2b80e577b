package ranking

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// precedence is what a group has that comes before packing, in the order of its fields.
type precedence struct {
	// exactType is 1 if the pod would get cards of a type that it names in full.
	exactType int32
	// preference is the part of kube-scheduler's score that pods and taints have asked for.
	preference int64
	// span counts the levels, of node and zone, at which a workload's replicas would no longer all be in one place.
	span int
}

func (p precedence) compare(other precedence) int {
	return cmp.Or(cmp.Compare(p.exactType, other.exactType), cmp.Compare(p.preference, other.preference), cmp.Compare(p.span, other.span))
}

// keepForemost leaves Best only the open groups with the highest precedence. The others are still feasible.
func (r *Ranking) keepForemost() {
	if !r.packs && !r.namesCardTypes() {
		return
	}
	foremost := r.precedenceOf(r.open[0])
	for _, g := range r.open[1:] {
		if p := r.precedenceOf(g); p.compare(foremost) > 0 {
			foremost = p
		}
	}
	for _, g := range r.open {
		g.contends = r.precedenceOf(g) == foremost
	}
}

func (r *Ranking) precedenceOf(g *group) precedence {
	p := precedence{exactType: g.raw.fixed[exactType]}
	if r.packs {
		p.preference, p.span = g.preference, r.rules.span(g.sample)
	}
	return p
}

func (r *Ranking) namesCardTypes() bool {
	gpus := r.class.Request.GPUs
	return gpus != nil && len(gpus.Types) > 0
}

func (r *Ranking) hasExactType(id cluster.NodeID) bool {
	return r.namesCardTypes() && r.class.Fit.Cards.FitsExactType(&r.cluster.Slots()[id].Usage.Cards)
}

// initReplicas counts the pods of the class's workload by node and by zone.
func (r *rules) initReplicas() {
	if r.class.Replicas == nil {
		return
	}
	nodes, zones := r.topology(v1.LabelHostname), r.topology(v1.LabelTopologyZone)
	r.replicas = []*domainCounts{
		r.addCounts(&domainCounts{topology: nodes, grain: sameCountOnNode}),
		r.addCounts(&domainCounts{topology: zones, grain: r.grainFor(zones, sameEmptiness)}),
	}
}

func (r *rules) appendReplicaEffects(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	if r.replicas != nil && r.class.Counts(&class.Constraint{Selector: r.class.Replicas}, labelGroup) {
		for _, t := range r.replicas {
			effects = append(effects, effect{t, 1})
		}
	}
	return effects
}

func (r *rules) span(id cluster.NodeID) (levels int) {
	for _, t := range r.replicas {
		if count, labelled := t.read(id); t.occupied == 1 && labelled && count == 0 {
			levels++
		}
	}
	return levels
}
