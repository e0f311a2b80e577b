package preempt

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// What a node answers if preemption is not even tried there.
var (
	NotHelpful = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "Preemption is not helpful for scheduling")
	NoVictims  = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "No preemption victims found for incoming pod")
)

// NodeTrial is a Trial that can say why it fails.
type NodeTrial interface {
	Trial
	Refusal() *fwk.Status
}

// Policy says who may be evicted.
type Policy interface {
	// AppendCandidates appends the pods of a node that may each go.
	AppendCandidates([]Candidate, *cluster.Node) []Candidate
	// Broken returns all members, on any node, of the gangs that victims would leave below their minimum.
	Broken(victims []Candidate) []Candidate
	// Allows reports whether the victims may go together.
	Allows(victims []Candidate) bool
}

// Search looks for the node where one pod does the least harm.
type Search struct {
	Cluster *cluster.Cluster
	Args    *config.DefaultPreemptionArgs
	Policy  Policy
	// Taken are the victims already chosen for the pod's gang. They draw on the same budgets.
	Taken []Candidate
	// Start is the node ID at which to begin. It spreads the harm in a cluster
	// too large to search whole.
	Start int
	Try   func(*cluster.Node) NodeTrial
	// Refused is told why each node that was tried will not do.
	Refused func(*fwk.Status)
}

// Plan is a node and the pods that must go for it. Those of a gang may be on other nodes.
type Plan struct {
	Node    *cluster.Node
	Victims []Candidate

	cost cost
}

// Find returns the best plan among as many nodes as kube-scheduler compares, or nil.
func (c *Chooser) Find(s Search) *Plan {
	wanted := max(int(s.Args.MinCandidateNodesAbsolute), s.Cluster.Size()*int(s.Args.MinCandidateNodesPercentage)/100)
	var (
		best       *Plan
		candidates []Candidate
	)
	c.charge(s.Taken)
	nodes := s.Cluster.Slots()
	for i := range nodes {
		n := nodes[(s.Start+i)%len(nodes)]
		if !n.Exists() {
			continue
		}
		trial := s.Try(n)
		if trial.Refusal().Code() != fwk.Unschedulable {
			s.Refused(NotHelpful)
			continue
		}
		candidates = s.Policy.AppendCandidates(candidates[:0], n)
		victims, refusal := c.victimsOn(n, trial, s.Policy, candidates)
		if refusal == nil && !s.Policy.Allows(victims) {
			victims, refusal = c.dearerVictimsOn(n, &s)
		}
		if refusal != nil {
			s.Refused(refusal)
			continue
		}
		if cost := costOf(victims); best == nil || cost.less(best.cost) {
			best = &Plan{Node: n, Victims: slices.Clone(victims), cost: cost}
		}
		if wanted--; wanted <= 0 && best.cost.protected == 0 {
			break
		}
	}
	return best
}

// victimsOn chooses again whenever a whole gang has to go, since that may spare others.
func (c *Chooser) victimsOn(n *cluster.Node, t NodeTrial, policy Policy, candidates []Candidate) ([]Candidate, *fwk.Status) {
	if len(candidates) == 0 {
		return nil, NoVictims
	}
	var gangs []Candidate
	for {
		victims, ok := c.choose(t, candidates)
		if !ok {
			return nil, t.Refusal()
		}
		broken := policy.Broken(victims)
		if len(broken) == 0 {
			if len(gangs) > 0 {
				victims = append(victims, gangs...)
			}
			return victims, nil
		}
		for _, v := range victims {
			t.Add(v.Pod)
		}
		for _, member := range broken {
			if member.Pod.Node == n {
				t.Remove(member.Pod)
				candidates = slices.DeleteFunc(candidates, func(v Candidate) bool { return v.Pod == member.Pod })
			}
		}
		c.protect(broken)
		gangs = append(gangs, broken...)
	}
}

// dearerVictimsOn is for a node whose cheapest victims would take too much from one queue.
func (c *Chooser) dearerVictimsOn(n *cluster.Node, s *Search) ([]Candidate, *fwk.Status) {
	candidates := c.allowedTogether(s.Try(n), s.Policy, s.Policy.AppendCandidates(nil, n))
	if victims, refusal := c.victimsOn(n, s.Try(n), s.Policy, candidates); refusal == nil && s.Policy.Allows(victims) {
		return victims, nil
	}
	return nil, NoVictims
}

// allowedTogether takes the cheapest candidates until the trial fits, passing
// over each that would be one too many. It returns nil if the rest are too few.
func (c *Chooser) allowedTogether(t Trial, policy Policy, candidates []Candidate) (taken []Candidate) {
	c.rank(candidates)
	for _, protected := range []bool{false, true} {
		for _, v := range slices.Backward(candidates) {
			if v.Protected != protected || !policy.Allows(withBrokenGangs(policy, append(taken, v))) {
				continue
			}
			taken = append(taken, v)
			if t.Remove(v.Pod); t.Fits() {
				return taken
			}
		}
	}
	return nil
}

func withBrokenGangs(policy Policy, victims []Candidate) []Candidate {
	broken := policy.Broken(victims)
	all := broken
	for _, v := range victims {
		if !slices.ContainsFunc(broken, func(member Candidate) bool { return member.Pod == v.Pod }) {
			all = append(all, v)
		}
	}
	return all
}
