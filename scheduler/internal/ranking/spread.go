package ranking

import (
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

var (
	labelMissing = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, podtopologyspread.ErrReasonNodeLabelNotMatch)
	tooSkewed    = fwk.NewStatus(fwk.Unschedulable, podtopologyspread.ErrReasonConstraintsNotMatch)
)

// unscored is the raw spread score of a node that lacks a topology key. It is scaled to 0.
const unscored = -1

// spreadRules do what the PodTopologySpread plugin does.
type spreadRules struct {
	hard, soft []spreadRule
	lenient    bool
	seen       []bool // scratch, by domain
}

type spreadRule struct {
	*class.Constraint
	*domainCounts

	// self is 1 if the constraint selects the pod that is being placed.
	self int32
	// weight is that of one pod in the current decision's score.
	weight float64
}

func (r *rules) initSpread() {
	spread := &r.class.Spread
	r.spread.lenient = spread.Lenient
	required := r.topologiesOf(spread.Hard)
	for i := range spread.Hard {
		c := &spread.Hard[i]
		t := &domainCounts{topology: r.topology(c.Key), floor: &floor{}}
		t.grain = r.grainFor(t.topology, sameCount)
		t.countsIn = r.eligibleDomain(c, t.topology, required)
		self := bit(c.Selector.Matches(labels.Set(r.class.Pod.Labels)))
		r.spread.hard = append(r.spread.hard, spreadRule{Constraint: c, domainCounts: r.addCounts(t), self: int32(self)})
	}
	required = nil
	if !spread.Lenient {
		required = r.topologiesOf(spread.Soft)
	}
	for i := range spread.Soft {
		c := &spread.Soft[i]
		// The score needs the number of domains with a feasible node, so nodes are grouped
		// by domain. Hostnames are the exception: each node is a domain of its own.
		t := &domainCounts{topology: r.topology(c.Key), grain: sameCountOnNode}
		if c.Key != v1.LabelHostname {
			t.grain, t.countsIn = sameDomain, r.eligibleDomain(c, t.topology, required)
		}
		r.spread.soft = append(r.spread.soft, spreadRule{Constraint: c, domainCounts: r.addCounts(t)})
	}
}

func (r *rules) topologiesOf(constraints []class.Constraint) []*cluster.Topology {
	topologies := make([]*cluster.Topology, len(constraints))
	for i := range constraints {
		topologies[i] = r.topology(constraints[i].Key)
	}
	return topologies
}

// eligibleDomain counts the pods of nodes that pass the constraint's inclusion
// policies and have the keys of all the required topologies.
func (r *rules) eligibleDomain(c *class.Constraint, topology *cluster.Topology, required []*cluster.Topology) func(*cluster.Node) cluster.DomainID {
	return func(n *cluster.Node) cluster.DomainID {
		v := &r.filters.verdicts[n.ID]
		if c.HonorAffinity && !v.matchesAffinity || c.HonorTaints && !v.toleratesTaints {
			return cluster.NoDomain
		}
		for _, key := range required {
			if key.Of(n.ID) == cluster.NoDomain {
				return cluster.NoDomain
			}
		}
		return orEmpty(topology.Of(n.ID))
	}
}

// orEmpty reads a missing label as an empty one, as the built-in defaults do.
func orEmpty(d cluster.DomainID) cluster.DomainID { return max(d, cluster.EmptyDomain) }

func (r *rules) appendSpreadEffects(effects []effect, labelGroup *cluster.LabelGroup) []effect {
	for _, rules := range [][]spreadRule{r.spread.hard, r.spread.soft} {
		for i := range rules {
			if r.hasKey(rules[i].Key) && r.class.Counts(rules[i].Constraint, labelGroup) {
				effects = append(effects, effect{rules[i].domainCounts, 1})
			}
		}
	}
	return effects
}

// nomineeEffects copies an oddity of kube-scheduler: an empty selector counts no placed pod, but does count nominees.
func (r *rules) nomineeEffects(labelGroup *cluster.LabelGroup) []effect {
	effects := r.appendEffects(nil, labelGroup)
	for _, rule := range r.spread.hard {
		if rule.Selector.Empty() && labelGroup.Namespace == r.class.Pod.Namespace {
			effects = append(effects, effect{rule.domainCounts, 1})
		}
	}
	return effects
}

func (s *spreadRules) refusal(id cluster.NodeID, d deltas) *fwk.Status {
	for i := range s.hard {
		rule := &s.hard[i]
		count, labelled := rule.read(id)
		if !labelled {
			return labelMissing
		}
		delta, lowest := d.of(rule.domainCounts), int32(0)
		if rule.floor.domains >= max(rule.MinDomains, 1) {
			lowest = rule.floor.lowestWith(count, delta)
		}
		if count+delta+rule.self-lowest > rule.MaxSkew {
			return tooSkewed
		}
	}
	return nil
}

// score sets the raw spread score of each feasible group.
func (s *spreadRules) score(open []*group) {
	for _, g := range open {
		g.raw.spread = 0
		for i := range s.soft {
			if !s.lenient && s.soft[i].topology.Of(g.top().first) == cluster.NoDomain {
				g.raw.spread = unscored
			}
		}
	}
	for i := range s.soft {
		s.soft[i].weight = math.Log(float64(s.domainsAmong(open, s.soft[i].domainCounts) + 2))
	}
	for _, g := range open {
		if g.raw.spread == unscored {
			continue
		}
		var sum float64
		for i := range s.soft {
			rule := &s.soft[i]
			if count, labelled := rule.read(g.top().first); labelled {
				sum += float64(count)*rule.weight + float64(rule.MaxSkew-1)
			}
		}
		g.raw.spread = int64(math.Round(sum))
	}
}

// domainsAmong counts the domains that hold a node which is scored.
func (s *spreadRules) domainsAmong(open []*group, t *domainCounts) int {
	if t.grain == sameDomain {
		s.seen = grown(s.seen[:0], t.topology.Len(), false)
	}
	domains := 0
	for _, g := range open {
		switch d := orEmpty(t.topology.Of(g.top().first)); {
		case g.raw.spread == unscored:
		case t.grain == sameCountOnNode:
			domains += g.size
		case !s.seen[d]:
			s.seen[d] = true
			domains++
		}
	}
	return domains
}
