package ranking

import (
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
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
	// weighsPods is set if the last score had any pod to count, and countsGroups if one of their weights went by the number of groups.
	weighsPods, countsGroups bool
	seen                     []bool // scratch, by domain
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
		t.eligible = r.eligibleFor(c, required)
		self := bit(c.Selector.Matches(labels.Set(r.class.Pod.Labels)))
		r.spread.hard = append(r.spread.hard, spreadRule{Constraint: c, domainCounts: r.addCounts(t), self: int32(self)})
	}
	required = nil
	if !spread.Lenient {
		required = r.topologiesOf(spread.Soft)
	}
	for i := range spread.Soft {
		c := &spread.Soft[i]
		// For hostnames, the score takes each node as a domain of its own.
		t := &domainCounts{topology: r.topology(c.Key), grain: sameCountOnNode}
		if c.Key != v1.LabelHostname {
			t.grain, t.eligible = r.grainFor(t.topology, sameCount), r.eligibleFor(c, required)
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

// eligibleFor finds the nodes that pass a constraint's inclusion policies and have the keys of all the required topologies.
func (r *rules) eligibleFor(c *class.Constraint, required []*cluster.Topology) func(*nodeset.Set) {
	return func(nodes *nodeset.Set) {
		nodes.CopyFrom(r.cluster.Existing())
		if c.HonorAffinity {
			nodes.Keep(r.filters.matchingAffinity)
		}
		if c.HonorTaints {
			nodes.Keep(r.filters.tolerated)
		}
		for _, key := range required {
			nodes.Keep(key.All())
		}
	}
}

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

// scoreSpread sets the raw spread score of each open group.
func (r *Ranking) scoreSpread() {
	s := &r.rules.spread
	if len(s.soft) == 0 {
		return
	}
	for _, g := range r.open {
		g.raw.spread = 0
		for i := 0; i < len(s.soft) && !s.lenient; i++ {
			if s.soft[i].topology.Of(g.sample) == noDomain {
				g.raw.spread = unscored
			}
		}
	}
	s.weighsPods, s.countsGroups = false, false
	for i := range s.soft {
		if rule := &s.soft[i]; rule.total > 0 {
			rule.weight = math.Log(float64(r.scoredDomains(rule.domainCounts) + 2))
			s.weighsPods, s.countsGroups = true, s.countsGroups || rule.grain == sameDomain
		}
	}
	for _, g := range r.open {
		if g.raw.spread == unscored {
			continue
		}
		var sum float64
		for i := range s.soft {
			rule := &s.soft[i]
			if count, labelled := rule.read(g.sample); labelled {
				sum += float64(count)*rule.weight + float64(rule.MaxSkew-1)
			}
		}
		g.raw.spread = int64(math.Round(sum))
	}
}

func (g *group) isScored() bool { return g.open && g.raw.spread != unscored }

// scoredDomains counts the domains that hold a node which is scored.
func (r *Ranking) scoredDomains(t *domainCounts) (domains int) {
	if t.grain == sameCount {
		return r.scoredSmallDomains(t.topology)
	}
	s := &r.rules.spread
	clear(s.seen)
	for _, g := range r.open {
		switch {
		case !g.isScored():
		case t.grain == sameCountOnNode:
			domains += g.size
		default:
			d := orEmpty(t.topology.Of(g.sample))
			s.seen = grown(s.seen, int(d)+1)
			domains += int(bit(!s.seen[d]))
			s.seen[d] = true
		}
	}
	return domains
}

func (r *Ranking) scoredSmallDomains(topology *cluster.Topology) int {
	nodes := &r.scratch.nodes
	nodes.CopyFrom(r.groups.members)
	for _, g := range r.groups.all {
		if !g.isScored() {
			for id := range r.groups.nodesOf(g) {
				nodes.Put(id, false)
			}
		}
	}
	missingAlone := !topology.All().Covers(*nodes) && !topology.With("").Meets(*nodes)
	return topology.CountIn(*nodes) + int(bit(missingAlone))
}
